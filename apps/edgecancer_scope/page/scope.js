const byId = (id) => document.getElementById(id);
const headers = { "X-Token": new URLSearchParams(location.search).get("token") ?? "" };
const canvas = byId("picture");
const pen = canvas.getContext("2d");
let shown = 0;

function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function draw(record, picture, heat) {
  if (!picture) return pen.clearRect(0, 0, canvas.width, canvas.height);
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    [canvas.width, canvas.height] = [picture.width, picture.height];
  }
  pen.drawImage(picture, 0, 0);
  const view = record.view.map((length) => (length * picture.width) / record.width);
  if (heat) {
    pen.globalAlpha = 0.45;
    pen.drawImage(heat, ...view);
    pen.globalAlpha = 1;
  }
  if (record.view[2] < record.width) {
    [pen.strokeStyle, pen.lineWidth] = ["#fff", 2];
    pen.strokeRect(...view);
  }
}

// The picture and its words change in one step, so a label is never beside another field.
function show(record, picture, heat) {
  draw(record, picture, heat);
  shown = record.number ?? 0;
  document.body.dataset.status = record.status;
  write("label", record.label ?? (picture ? "No label" : "No picture"));
  write("confidence", record.label ? `${(100 * record.confidence).toFixed(1)}% confidence` : "");
  write("reason", record.reason ?? "");
  byId("focus").value = record.focus ?? 0;
  write("focus-hint", picture && record.focus < 0.6 ? "was sharper" : "");
  write("exposure", record.exposure ?? "–");
  write("fps", record.fps ? `${record.fps.toFixed(0)} a second` : "–");
  write("temperature", record.temperature_c == null ? "–" : `${record.temperature_c.toFixed(0)} °C`);
  byId("save").disabled = !picture;
}

async function next() {
  const response = await fetch(`frame?after=${shown}`, { headers, signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(await response.text());
  const record = JSON.parse(response.headers.get("X-Record"));
  const picture = response.status === 200 && (await createImageBitmap(await response.blob()));
  let heat = null;
  if (record.heat && byId("heat").checked) {
    heat = await createImageBitmap(new Blob([Uint8Array.from(atob(record.heat), (c) => c.charCodeAt(0))]));
  }
  show(record, picture, heat);
  for (const bitmap of [picture, heat]) if (bitmap) bitmap.close();
}

byId("save").onclick = async () => {
  try {
    const response = await fetch(`save?number=${shown}`, { method: "POST", headers });
    write("saved", await response.text());
  } catch {
    write("saved", "Not saved: no connection.");
  }
};

for (;;) {
  try {
    if (!document.hidden) await next();
    else await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  } catch (error) {
    const reason = error.name === "Error" ? error.message : "No connection to edgecancer scope.";
    show({ status: "error", reason });
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}
