import json

from PIL import Image

from benchmarks.tables import generated


def test_the_generated_parts_are_current():
    for page, text in generated().items():
        assert page.read_text("utf-8") == text, f"{page.name} is stale: make docs"


def test_the_plot_of_bench_results(cli, examples, tmp_path):
    (entry,) = json.loads(
        cli("bench", "--images", examples["lung_n"].parent, "--queries", 5, "--json").stdout
    )
    (tmp_path / "a.json").write_text(json.dumps([entry]))
    plot = ("compare", tmp_path / "a.json", "--plot", tmp_path / "plot.png")
    assert "No result has an accuracy" in cli(*plot, status=1).stderr
    (tmp_path / "a.json").write_text(json.dumps([entry | {"accuracy": 0.9, "name": r"$\bad$"}]))
    cli(*plot)
    assert Image.open(tmp_path / "plot.png").size == (1200, 750)
