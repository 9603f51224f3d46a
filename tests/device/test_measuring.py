import json
import shutil

import numpy as np
import pytest
from PIL import Image

from edgecancer.manifest import BUNDLED_MODEL
from edgecancer.shifts import SHIFTS
from edgecancer.timing import Job, measure, percentiles


@pytest.fixture
def labelled(tmp_path, examples):
    """Two right answers, a cancer that is called benign, and a blank."""
    for folder, answer in [
        ("colon_n", "colon_n"),
        ("lung_aca", "lung_aca"),
        ("colon_aca", "colon_n"),
        ("lung_scc", "unfamiliar"),
    ]:
        (tmp_path / "data" / folder).mkdir(parents=True)
        shutil.copy(examples[answer], tmp_path / "data" / folder)
    return tmp_path / "data"


@pytest.mark.process
def test_evaluate_counts_what_is_withheld_and_what_is_missed(cli, labelled):
    result = json.loads(cli("evaluate", labelled, "--json", "--shifts").stdout)
    assert (result["coverage"], result["accuracy_when_labelled"]) == (3 / 4, 2 / 3)
    assert (result["cancers_called_benign"], result["cancers"]) == (1, 3)
    assert result["accuracy"] == np.trace(result["confusion"]) / 4
    assert list(result["shifts"]) == list(SHIFTS)
    assert "1 of 3" in cli("evaluate", labelled).stdout
    (labelled / "colon_n").rename(labelled / "healthy")
    assert "--map healthy=" in cli("evaluate", labelled, status=1).stderr
    mapped = json.loads(cli("evaluate", labelled, "--json", "--map", "healthy=colon_n").stdout)
    assert mapped["confusion"] == result["confusion"]
    binary = json.loads(cli("evaluate", labelled, "--json", "--binary").stdout)
    assert (binary["classes"], binary["cancers_called_benign"]) == (["benign", "malignant"], 1)
    assert (binary["confusion"][0], binary["coverage"]) == ([1, 0], 3 / 4)
    (labelled / "healthy/torn.jpg").write_bytes(b"\xff\xd8\xff")
    assert "torn.jpg" in cli("evaluate", labelled, "--map", "healthy=colon_n", status=1).stderr


@pytest.mark.parametrize(
    ("name", "pixel"),
    [
        ("dim", (150, 75, 120)),
        ("warm", (216, 100, 141)),
        ("cool", (180, 100, 173)),
        ("pale", (215, 132, 184)),
        ("dense", (181, 69, 133)),
        ("desaturated", (181, 111, 153)),
    ],
)
def test_colour_shifts_by_hand(name, pixel):
    shifted = SHIFTS[name](Image.new("RGB", (8, 8), (200, 100, 160)))
    assert shifted.getpixel((4, 4)) == pytest.approx(pixel, abs=1)


def test_percentiles_are_in_milliseconds():
    assert percentiles(np.arange(101) / 1000) == {"p50": 50, "p90": 90, "p99": 99}


@pytest.mark.process
def test_bench_then_compare(cli, labelled, tmp_path):
    stock = tmp_path / "stock.tflite"
    stock.write_bytes(
        BUNDLED_MODEL.read_bytes().replace(b"edgecancer_format", b"somethings_format")
    )
    output = cli(
        "bench", "--model", BUNDLED_MODEL, "--model", stock, "--images", labelled, "--json"
    ).stdout
    ours, other = json.loads(output)
    assert (ours["queries"], ours["coverage"], other["accuracy"]) == (1024, 3 / 4, None)
    assert ours["flops"] == 2 * ours["macs"] == 2 * other["macs"]
    assert 20 < ours["peak_memory_mb"] < 150
    for stage in ("model", "decode", "inference", "end_to_end"):
        assert (
            0
            < ours[f"{stage}_ms"]["p50"]
            <= ours[f"{stage}_ms"]["p90"]
            <= ours[f"{stage}_ms"]["p99"]
        )
    (tmp_path / "here.json").write_text(output)
    (tmp_path / "pi.json").write_text(
        json.dumps([ours | {"device": ours["device"] | {"board": "A Pi"}, "throttled": True}])
    )
    table = cli("compare", tmp_path / "here.json", tmp_path / "pi.json").stdout.splitlines()
    assert len(table) == 4
    assert [line.endswith("throttled") for line in table] == [
        line.startswith("A Pi") for line in table
    ]
    assert "bench --json" in cli("compare", stock, status=1).stderr


def test_the_number_of_queries_is_kept_to(examples):
    assert measure(Job(None, list(examples.values()), queries=7))["queries"] == 7


@pytest.mark.process
def test_the_small_commands(cli):
    assert "not a medical device" in cli("--help").stdout
    assert json.loads(cli("models", "--json").stdout)[0]["name"] == "rse-edge"
    assert "self-test passed" in cli("doctor").stdout
    assert "synthetic" in cli("bench", "--seconds", "0.2").stderr
