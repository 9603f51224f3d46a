"""The docs' tables of times."""

from benchmarks.markdown import table
from benchmarks.places import load


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def speed() -> str:
    result = load("speed")
    file, model, folders, one = (
        result[key] for key in ("file_to_answer_ms", "model_ms", "folders", "one_file")
    )
    ours, int8 = file["edgecancer"], model["model.int8.tflite"]
    floor = min(ms for name, ms in file.items() if name.startswith("decode"))
    mobilenet = min(ms for name, ms in model.items() if name.startswith("mobilenet"))
    single, double = (1000 * folders[f"2000 files, {n} threads"]["seconds"] for n in (1, 2))
    whole, imports = (1000 * one[name]["seconds"] for name in ("classify", "imports"))

    def faster(name: str, own: float, other: float, target: float) -> tuple[str, ...]:
        verdict = _verdict(other / own >= target)
        return (
            name,
            f"{own:.2f}",
            f"{other:.2f}",
            f"{other / own:.2f}× faster",
            f"{target}× faster: {verdict}",
        )

    def within(name: str, own: float, other: float, target: float) -> tuple[str, ...]:
        verdict = _verdict(own / other <= target)
        return (
            name,
            f"{own:.2f}",
            f"{other:.2f}",
            f"{own / other:.2f}× the time",
            f"within {target}×: {verdict}",
        )

    rows = [
        faster(
            "file to answer, against an expert's script",
            ours,
            min(file["expert fp32"], file["expert int8"]),
            2.5,
        ),
        faster("file to answer, against Ultralytics", ours, file["ultralytics"], 8),
        within("file to answer, against the fastest decode alone", ours, floor, 1.7),
        faster("model alone, against MobileNetV3-Small", int8, mobilenet, 6),
        within("TFLite int8, against our fp32", int8, model["model.fp32.tflite"], 1.3),
        within(
            "ONNX int8, against our fp32", model["model.int8.onnx"], model["model.fp32.onnx"], 1
        ),
        faster("`classify` on 2,000 files, two threads against one", double, single, 1.7),
        within("`classify one.jpg`, whole process, against imports alone", whole, imports, 1.3),
    ]
    few, many = (folders[f"{n} files, 2 threads"]["peak_mb"] for n in (200, 2000))
    device, versions = (
        result["device"],
        ", ".join(f"{k} {v}" for k, v in result["versions"].items()),
    )
    return (
        f"{table(('measure', 'ours, ms', 'other, ms', 'ratio', 'target'), rows)}\n\n"
        f"Peak memory: {one['classify']['peak_mb']:.0f} MB for one file; on two threads, {few:.0f} MB "
        f"for 200 files and {many:.0f} MB for 2,000. Machine: {device['cpu']}, {device['cores']} cores, "
        f"Python {device['python']}, {versions}."
    )


def inputs() -> str:
    return table(
        ("input", "ms"),
        ((name, f"{ms:.2f}") for name, ms in load("speed")["other_inputs_ms"].items()),
    )


def speed_headline() -> str:
    file = load("speed")["file_to_answer_ms"]
    ours, expert = file["edgecancer"], min(file["expert fp32"], file["expert int8"])
    return (
        f"- **Speed:** {ours:.1f} ms from a 768 px JPEG to an answer on one x86 core: "
        f"{expert / ours:.1f}× as fast as a tuned MobileNetV3 script, "
        f"and {file['ultralytics'] / ours:.1f}× as fast as Ultralytics."
    )


def workflows() -> str:
    result = load("workflows")
    steps, (classify, evaluate) = result["steps"], result["evaluate"].values()
    scope, memory = result["scope"], result["scope_memory"]["memory_mb"]

    def row(what: str, found: str, target: str, met: bool) -> tuple[str, ...]:
        return what, found, f"{target}: {_verdict(met)}"

    rows = [
        row(
            "steps and descriptors, 224 px",
            ", ".join(f"{name} {ms:.1f}" for name, ms in steps.items()) + " ms",
            "20 ms each",
            max(steps.values()) <= 20,
        ),
        row(
            "`evaluate --report`, 4,026 images",
            f"{evaluate['seconds']:.1f} s; `classify` {classify['seconds']:.1f} s",
            "1.5× and 5 s",
            evaluate["seconds"] <= 1.5 * classify["seconds"] + 5,
        ),
        row(
            "`scope`, a 30 fps video of 1280×720, one core",
            f"{scope['fps']} fps, using {scope['core_share']:.0%} of the core",
            "30 fps",
            scope["fps"] >= 29.5,
        ),
        row(
            "`scope`, each minute for ten",
            f"{', '.join(map(str, memory))} MB",
            "flat",
            max(memory[5:]) <= 1.05 * max(memory[:5]),
        ),
    ]
    return table(("what", "measured", "target"), rows)


def slides() -> str:
    def against(own: float, reading: dict[str, float] | None) -> str:
        if not reading:
            return "the same"
        ratio = own / reading["seconds"]
        return f"{reading['seconds']:.2f} s, {ratio:.2f}×: {_verdict(ratio <= 1.3)}"

    rows = [
        (
            name,
            one["tiles"],
            f"{one['slide']['seconds']:.2f} s",
            f"{one['slide']['peak_mb']:.0f} MB: {_verdict(one['slide']['peak_mb'] < 500)}",
            *(
                against(one["slide"]["seconds"], one.get(k))
                for k in ("reading", "reading its level")
            ),
        )
        for name, one in load("workflows")["slide"].items()
    ]
    return table(
        ("slide", "tiles", "`slide`", "memory", "reading, in full", "reading, at our level"), rows
    )


def command_times() -> str:
    rows = []
    for command, inputs in load("commands")["times"].items():
        cells = [
            f"{given}{': ' if given else ''}{one['seconds']:.1f} s, {one['peak_mb']:.0f} MB"
            for given, one in inputs.items()
        ]
        rows.append((f"`{command}`", *cells, "")[:3])
    return table(("command", "small", "large"), rows)


def default_run() -> str:
    tflite, onnx = load("commands")["default_run"].values()
    return (
        f"On our 4,026 LC25000 images with `--groups`, the default run has {tflite['images']} test images, from "
        f"{tflite['groups']} unseen groups. On them int8 scores {tflite['accuracy']:.1%} in TFLite (95% interval "
        "{:.1%} to {:.1%}) ".format(*tflite["interval"])
        + f"and {onnx['accuracy']:.1%} in ONNX."
    )
