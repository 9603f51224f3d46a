import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from PIL import Image

from edgecancer import architectures, runs, synthetic
from edgecancer.classifier import Classifier
from edgecancer.data import Source
from edgecancer.errors import EdgeCancerError
from edgecancer.evaluation import evaluate
from edgecancer.planning import Request, plan
from edgecancer.runtimes import ModelFile
from edgecancer.training.train import label_indices, stored, train
from edgecancer_convert import convert as converting
from edgecancer_convert.familiarity import fit_familiarity

# One worker takes them all, so that the run is made once.
pytestmark = pytest.mark.xdist_group("run")
EPOCHS = 6
FILES = [
    f"model.{kind}.{ending}" for kind in ("int8", "fp16", "fp32") for ending in ("tflite", "onnx")
]


@pytest.fixture(scope="module")
def folder(cli, tiles, tmp_path_factory):
    """A run made and converted by the commands, with their default places."""
    home = tmp_path_factory.mktemp("work")
    cli("train", tiles, "--epochs", EPOCHS, cwd=home)
    targets = ("--target", "jetson", "--target", "mobile")
    result = cli("convert", "--int8", "--fp16", "--fp32", *targets, cwd=home)
    assert "newest run, runs/rse-edge-1" in result.stderr
    assert all(name in result.stdout for name in FILES)
    return home / "runs/rse-edge-1"


def weights(folder):
    return architectures.load(folder / runs.NETWORK).get_weights()


def test_the_run_folder_tells_the_whole_story(folder):
    run = runs.open_run(folder)
    assert (run.settings.benign, run.settings.kept_apart) == (("synthetic_benign",), "near-copies")
    assert {"tensorflow", "edgecancer"} <= set(run.versions)
    assert len((folder / runs.HISTORY).read_text().splitlines()) == 1 + EPOCHS
    assert run.metrics()["test"]["accuracy"] > 0.9
    assert "Learning curves" in (folder / runs.REPORT).read_text("utf-8")


def test_evaluate_knows_training_images_under_any_name(cli, folder, tiles, tmp_path):
    for number, path in enumerate(tiles.glob("*/*")):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name / f"{number}.jpg")
    options = ("--model", folder / FILES[0], "--json")
    seen = len(runs.open_run(folder).dataset().only("train").samples)
    assert (
        f"{seen} of these 90 images were in the training"
        in cli("evaluate", tmp_path, *options).stderr
    )
    held = cli("evaluate", tiles, *options, "--test-of", folder, "--against", folder / FILES[-1])
    assert "Warning" not in held.stderr
    assert json.loads(held.stdout)["against"]["difference"]["accuracy"]["value"] == 0


@pytest.mark.parametrize("name", [*FILES, "model.jetson.onnx"])
def test_each_file_is_accurate_and_abstains(folder, name):
    classifier = Classifier(folder / name)
    result = evaluate(classifier, runs.open_run(folder).dataset().only("test"))
    assert result["accuracy"] == classifier.manifest.measured["test"]["accuracy"] > 0.9
    assert result["coverage"] > 0.6
    assert str(folder.parent).encode() not in classifier.file.content
    class_map = classifier.runtime.array("class_map")
    assert class_map.mean((0, 1, 2)) == pytest.approx(classifier.runtime.values("logits"), abs=0.3)
    noise = np.random.default_rng(0).integers(0, 256, (192, 192, 3), np.uint8)
    for junk in (noise, np.zeros_like(noise), np.full_like(noise, 250)):
        assert classifier.classify(junk).status == "unfamiliar"
    tile = classifier.manifest.preprocessing.read(
        next(runs.open_run(folder).dataset().folder.glob("*/*"))
    )
    assert "too dark" in classifier.classify(tile // 6).reason


def test_a_narrow_stage_counts_as_much_in_the_distance_as_a_wide_one(folder):
    run, network = runs.open_run(folder), architectures.load(folder / runs.NETWORK)
    training = run.dataset().only("train")
    with stored(run, training) as seen:
        fitted = fit_familiarity(network, seen.views, label_indices(training, run.settings), 192, 0)
    stage = np.repeat(range(4), (16, 32, 64, 96))
    assert np.bincount(stage, fitted.shares) == pytest.approx([0.25] * 4)
    assert not fitted.whitening[stage[:, None] != stage].any()


def test_the_jetson_file_meets_tensorrts_rules(folder):
    graph = onnx.load(folder / "model.jetson.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {output: node.op_type for node in graph.node for output in node.output}
    assert {node.domain for node in graph.node} == {""}
    assert "Softmax" not in makers.values()
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert len(convolutions) > 10
    for node in convolutions:
        assert [makers[name] for name in node.input[:2]] == ["DequantizeLinear"] * 2
        assert all(constants[name].dtype == np.float32 for name in node.input[2:])
    for node in graph.node:
        if node.op_type.endswith("uantizeLinear"):
            scale, zero = (constants[name] for name in node.input[1:])
            assert zero.dtype == np.int8 and not zero.any() and (scale > 0).all()


def test_the_phone_file_applies_the_same_rule(folder, tiles):
    phone, classifier = (
        ModelFile.read(folder / "model.mobile.tflite").open(),
        Classifier(folder / FILES[0]),
    )
    labels = json.loads((folder / "examples/expected.json").read_text())["labels"]
    images = [classifier.manifest.preprocessing.read(path) for path in sorted(tiles.glob("*/*"))]
    # Half one class and half another, and dimmed until they are withheld.
    images += [
        np.vstack([images[n][:rows], images[-n][rows:]])
        for n in range(1, 9)
        for rows in range(16, 192, 16)
    ]
    images += [image // 5 for image in images[:10]]
    seen = set()
    for pixels in images:
        phone.set_input(pixels)
        phone.invoke()
        scores, expected = phone.values("answer"), classifier.classify(pixels)
        assert labels[np.argmax(scores)] == (expected.label or expected.status)
        assert max(scores) == pytest.approx(expected.confidence if expected.label else 1, abs=1e-4)
        seen.add(labels[np.argmax(scores)])
    assert seen == set(labels)


def test_mediapipe_runs_the_phone_file(folder):
    script = """
import json, sys
import mediapipe as mp
classifier = mp.tasks.vision.ImageClassifier.create_from_model_path(sys.argv[1])
for path in sys.argv[2:]:
    best = classifier.classify(mp.Image.create_from_file(path)).classifications[0].categories[0]
    print(json.dumps([best.category_name, best.score]))
classifier.close()
"""
    examples = json.loads((folder / "examples/expected.json").read_text())["examples"]
    paths = [folder / "examples" / example["image"] for example in examples]
    command = [sys.executable, "-c", script, folder / "model.mobile.tflite", *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    answers = [json.loads(line) for line in lines]
    assert [name for name, _ in answers] == [*synthetic.CLASSES, "unfamiliar"]
    assert [score for _, score in answers] == pytest.approx(
        [max(one["scores"]) for one in examples], abs=0.02
    )


def test_a_killed_run_resumes_to_the_same_weights(cli, folder, tiles, tmp_path):
    command = [sys.executable, "-m", "edgecancer_cli", "train", tiles, "--epochs", str(EPOCHS)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.kill()
    assert "not finished" in cli("convert", tmp_path / "runs/rse-edge-1", status=1).stderr
    assert "Resuming after epoch" in cli(*command[3:], cwd=tmp_path).stderr
    for resumed, whole in zip(weights(tmp_path / "runs/rse-edge-1"), weights(folder), strict=True):
        np.testing.assert_allclose(resumed, whole, atol=1e-4)


def test_a_checkpoint_of_another_network_is_named_and_kept(tiles, tmp_path):
    run = plan(Request(Source(tiles), tmp_path / "run", random_split=True))
    np.savez(run.folder / runs.CHECKPOINT, np.zeros((8, 8, 3, 32)), history=[[1, 1, 0.5, 1]])
    with pytest.raises(EdgeCancerError, match=r"another version's rse-edge.*--overwrite"):
        train(run)
    assert (run.folder / runs.CHECKPOINT).exists()


def test_nothing_is_overwritten_unasked(folder, tiles, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    (copy / "notes.txt").write_text("mine")
    request = Request(Source(tiles), copy, epochs=EPOCHS)
    with pytest.raises(EdgeCancerError, match="finished run"):
        plan(request)
    with pytest.raises(EdgeCancerError, match="other files"):
        plan(replace(request, out=tiles, overwrite=True))
    plan(replace(request, overwrite=True))
    assert sorted(path.name for path in copy.iterdir()) == ["notes.txt", "run.json", "split.csv"]
    with pytest.raises(EdgeCancerError, match="another seed"):
        plan(replace(request, seed=1))


def test_unreadable_images_are_named_before_anything_starts(tiles, tmp_path):
    data = shutil.copytree(tiles, tmp_path / "data")
    first, *_, last = sorted(data.glob("*/*"))
    first.write_bytes(first.read_bytes()[:2000])
    last.write_text("text")
    with pytest.raises(EdgeCancerError, match=f"{first.name}.*{last.name}"):
        plan(Request(Source(data), tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_a_moved_run_finds_its_images_or_names_them(folder, tiles, tmp_path):
    moved = runs.open_run(shutil.copytree(folder, tmp_path / "far/away"))
    assert moved.dataset().folder.samefile(tiles)
    lost = replace(moved, data_paths=("gone",))
    with pytest.raises(EdgeCancerError, match=r"synthetic_benign_0\.jpg.*--data"):
        lost.dataset()
    assert len(lost.dataset(tiles).samples) == 90
    settings = moved.folder / runs.SETTINGS
    settings.write_text(settings.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(EdgeCancerError, match="Upgrade"):
        runs.open_run(moved.folder)


@pytest.mark.parametrize("spoiled", [1, 99])
def test_a_file_that_loses_accuracy_gets_a_float_part_or_is_not_written(
    folder, tmp_path, monkeypatch, spoiled
):
    run = runs.open_run(
        shutil.copytree(folder, tmp_path / "run", ignore=shutil.ignore_patterns("model.*.*"))
    )
    exports = converting.to_tflite.exports

    def first_ones_wrong(graph, *arguments, **options):
        def negated(image):
            logits, *rest = graph(image)
            return -logits, *rest

        wrong = converting.deployed_graph(negated, run.settings.preprocessing)
        yield from islice(exports(wrong, *arguments, **options), spoiled)
        yield from islice(exports(graph, *arguments, **options), spoiled, None)

    writer = SimpleNamespace(**vars(converting.to_tflite) | {"exports": first_ones_wrong})
    monkeypatch.setitem(converting.WRITERS, "tflite", writer)
    files = converting.convert(
        run, run.dataset(), ["int8", "mobile"][::spoiled], endings=["tflite"]
    )
    if spoiled > 1:
        with pytest.raises(EdgeCancerError, match=r"model\.int8\.tflite scores .* --fp16"):
            list(files)
        assert not list(run.folder.glob("*int8*"))
        return
    file, phone = files
    assert (file.float_part, file.accuracy) == ("the head", file.float_accuracy)
    assert "FULLY_CONNECTED" in file.float_ops and "CONV_2D" not in file.float_ops
    expected = json.loads((phone.path.parent / "examples/expected.json").read_text())["examples"]
    assert [one["answer"] for one in expected] == [*synthetic.CLASSES, "unfamiliar"]


def test_fine_tuning_to_new_classes_on_grey_scans_at_a_known_scale(tiles, tmp_path):
    for path in tiles.glob("*/*"):
        if "spindle" not in path.name:
            (tmp_path / "data" / path.parent.name).mkdir(parents=True, exist_ok=True)
            Image.open(path).convert("L").save(tmp_path / "data" / path.parent.name / path.name)
    request = Request(
        Source(tmp_path / "data"),
        tmp_path / "run",
        epochs=3,
        init="bundled",
        um_per_px=0.5,
        field_um=64,
    )
    run = plan(request)
    assert train(run)["test"]["accuracy"] == 1
    classifier = Classifier(next(converting.convert(run, run.dataset())).path)
    assert classifier.manifest.preprocessing.field_um == 64
    assert "Borkowski" in classifier.manifest.credit
    assert evaluate(classifier, run.dataset().only("test"), um_per_px=0.5)["coverage"] > 0.6
    assert classifier.classify(next(tiles.glob("*/*")), 0.5).status == "unfamiliar"
