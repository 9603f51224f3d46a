"""The pages, in a real Chromium."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.generated import write_video

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """A page that must raise no error and fetch nothing from elsewhere."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab, faults, own = browser.new_page(), [], ("file:", "data:", "http://127.0.0.1:")
        tab.on("pageerror", faults.append)
        tab.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield tab
        browser.close()
    assert not faults


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report(cli, page, examples, tmp_path):
    name = '<img src=x onerror="document.title=1">&amp;.png'
    for folder, answer, file in [
        ("colon_n", "colon_n", "a.png"),
        ("lung_n", "lung_n", "a.png"),
        ("colon_aca", "colon_n", name),
    ]:
        (tmp_path / "data" / folder).mkdir(parents=True)
        shutil.copy(examples[answer], tmp_path / "data" / folder / file)
    cli("evaluate", tmp_path / "data", "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h3").all_inner_texts() == ["ROC", "Reliability", "Coverage"]
    expect(page.locator(".cards div").first).to_contain_text("66.7%")
    expect(page.locator("section", has_text="Another lamp").locator("tbody tr")).to_have_count(8)
    expect(page.locator(".shots figcaption")).to_contain_text(f"colon_aca/{name}")
    assert page.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)") == [160]
    assert fits_a_phone(page)


def test_scope_from_a_video(page, examples, tmp_path):
    def film(answer):
        """The field through an eyepiece, put in place of the last film in one step."""
        field = np.asarray(Image.open(examples[answer])).repeat(2, axis=0).repeat(2, axis=1)
        frame = np.pad(field, ((168, 168), (448, 448), (0, 0)), "reflect")
        frame[np.hypot(*(np.indices((720, 1280)) - [[[360]], [[640]]])) > 288] = 5
        write_video(tmp_path / "next.avi", [frame] * 20, (1280, 720))
        (tmp_path / "next.avi").replace(tmp_path / "camera.avi")

    film("lung_scc")
    options = ["camera.avi", "--port", "0", "--token", "a long secret&"]
    command = [sys.executable, "-m", "edgecancer_cli", "scope", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        try:
            page.goto(process.stdout.readline().split()[1])
            label = page.locator("#label")
            expect(label).to_have_text("lung_scc")
            expect(page.locator("#confidence")).to_contain_text("% confidence")
            middle = "[...picture.getContext('2d').getImageData(640, 360, 1, 1).data].join()"
            plain = page.evaluate(middle)
            page.get_by_label("Heat map").check()
            for _ in range(100):
                if page.evaluate(middle) != plain:
                    break
                page.wait_for_timeout(100)
            assert page.evaluate(middle) != plain
            page.get_by_role("button", name="Save frame").click()
            expect(page.locator("#saved")).to_contain_text("Saved")
            (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("captures/*.json"))
            assert record["label"] == "lung_scc"
            assert Image.open(tmp_path / "captures" / record["path"]).size == (1280, 720)
            film("unfamiliar")
            expect(page.locator("#reason")).to_contain_text("blank")
            expect(label).to_have_text("No label")
            (tmp_path / "camera.avi").unlink()
            expect(label).to_have_text("No picture")
            expect(page.get_by_role("button")).to_be_disabled()
            film("lung_aca")
            expect(label).to_have_text("lung_aca")
            assert fits_a_phone(page)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    expect(page.locator("#reason")).to_contain_text("No connection")
    expect(label).to_have_text("No picture")
