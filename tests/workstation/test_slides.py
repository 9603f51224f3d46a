import csv
import json

import numpy as np
import pytest
from PIL import Image

from benchmarks.generated import write_slide
from edgecancer import Classifier


@pytest.fixture(scope="module")
def scan(examples):
    """Glass, with nine benign fields, a cancer and noise, at twice the model's resolution."""
    pixels = np.full((6 * 384, 8 * 384 + 100, 3), 244, np.uint8)
    layout = {(column, row): "colon_n" for column in (1, 2, 3) for row in (1, 2, 3)} | {
        (6, 4): "colon_aca"
    }
    fields = {place: np.asarray(Image.open(examples[name])) for place, name in layout.items()}
    fields[5, 1] = np.random.default_rng(0).integers(0, 256, (192, 192, 3), np.uint8)
    for (column, row), field in fields.items():
        pixels[row * 384 :, column * 384 :][:384, :384] = field.repeat(2, axis=0).repeat(2, axis=1)
    return pixels, layout | {(5, 1): ""}, Classifier().manifest.preprocessing.field_um / 384


@pytest.mark.parametrize("levels", [1, 3, 4, 6])
def test_each_field_is_found_in_its_place(cli, scan, tmp_path, levels):
    pixels, layout, um_per_px = scan
    write_slide(tmp_path / "a.tif", pixels, um_per_px, levels, compression="zlib")
    summary = json.loads(cli("slide", "a.tif", "--json", cwd=tmp_path).stdout)
    assert (summary["label"], summary["tile_px"]) == ("colon_aca", 384)
    assert summary["counts"] == {"colon_n": 9, "colon_aca": 1, "unfamiliar": 1}
    out = tmp_path / "a-results"
    with open(out / "tiles.csv", newline="") as stream:
        assert {
            (int(r["x"]) / 384, int(r["y"]) / 384): r["label"] for r in csv.DictReader(stream)
        } == layout
    features = json.loads((out / "tiles.geojson").read_text())["features"]
    drawn = {
        tuple(np.divide(one["geometry"]["coordinates"][0][0], 384)): one["properties"][
            "classification"
        ]["name"]
        for one in features
    }
    assert drawn == {place: name or "withheld" for place, name in layout.items()}
    right = np.asarray(Image.open(out / "heatmap.png")).astype(int)[:, 9 * 64 :]
    tints = {place: np.ptp(right[place[1] * 64 + 30, place[0] * 64 + 30]) for place in layout}
    assert all((tints[place] > 50) == bool(name) for place, name in layout.items())
    assert "--overwrite" in cli("slide", "a.tif", cwd=tmp_path, status=1).stderr
    cli("slide", "a.tif", "--overwrite", cwd=tmp_path)


def test_an_unknown_scale_is_asked_for_and_damage_leaves_nothing(cli, scan, tmp_path):
    pixels, _, um_per_px = scan
    write_slide(tmp_path / "a.tif", pixels, 25400 / 72, 2, compression="zlib")
    assert "--um-per-px" in cli("slide", "a.tif", cwd=tmp_path, status=2).stderr
    assert "edgecancer slide" in cli("classify", "a.tif", cwd=tmp_path, status=1).stdout
    write_slide(tmp_path / "a.tif", pixels, um_per_px, 1, compression="zlib")
    whole = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(whole[: len(whole) // 2])
    assert "a.tif" in cli("slide", "a.tif", cwd=tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


def test_the_real_slides(cli, real_data, tmp_path):
    scaled, unscaled = sorted(real_data.glob("wsi/*.svs"))
    assert "--um-per-px" in cli("slide", unscaled, cwd=tmp_path, status=2).stderr
    for options in ((scaled,), (unscaled, "--um-per-px", 0.5)):
        assert json.loads(cli("slide", *options, "--json", cwd=tmp_path).stdout)["tiles"] > 10
    assert cli("classify", real_data / "wsi", status=1).stdout.count("edgecancer slide") == 2
