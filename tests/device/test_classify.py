import csv
import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image, ImageFilter

import edgecancer
from edgecancer.doctor import self_test
from edgecancer.manifest import BUNDLED, BUNDLED_MODEL

FIELDS = ["path", "status", "label", "confidence", "probabilities", "reason", "model"]
FILES = ["model.int8.tflite", "model.int8.onnx", "model.jetson.onnx"]


@pytest.fixture(scope="module")
def classifier():
    return edgecancer.Classifier()


@pytest.fixture(params=FILES)
def model(request):
    if request.param.endswith("onnx") and not find_spec("onnxruntime"):
        pytest.skip("ONNX Runtime is not installed")
    return BUNDLED / request.param


def test_each_bundled_file_gives_the_known_answers(model, examples):
    classifier = edgecancer.Classifier(model)
    assert set(examples) == {*classifier.manifest.classes, "unfamiliar"}
    assert self_test(classifier) == []


def test_paths_images_and_arrays_agree(classifier, examples):
    path = examples["lung_n"]
    with Image.open(path) as image:
        answers = [classifier.classify(x) for x in (path, str(path), image, np.asarray(image))]
    assert [answer.path for answer in answers] == [str(path), str(path), None, None]
    assert all(answer.probabilities == answers[0].probabilities for answer in answers)
    assert sum(answers[0].probabilities.values()) == pytest.approx(1)


def test_junk_gets_no_label_and_the_right_advice(classifier, examples):
    rng, good = np.random.default_rng(0), Image.open(examples["colon_n"])
    junk = [
        (np.full((300, 400, 3), 255, np.uint8), "blank"),
        (np.full((300, 300, 3), (230, 190, 215), np.uint8), "blank"),
        (np.asarray(good) // 10, "dark"),
        (good.filter(ImageFilter.GaussianBlur(3)), ""),
        (good.convert("L"), ""),
        *((rng.integers(0, 256, (side, side, 3), np.uint8), "") for side in (96, 224, 768)),
    ]
    for image, word in junk:
        answer = classifier.classify(image)
        assert (answer.status, answer.label) == ("unfamiliar", None)
        assert word in answer.reason


def test_a_known_scale_tiles_and_one_cancer_field_is_not_outvoted(classifier, examples):
    benign, cancer = (np.asarray(Image.open(examples[name])) for name in ("colon_n", "colon_aca"))
    scale = classifier.manifest.preprocessing.field_um / len(benign)
    mosaic = np.tile(benign, (3, 4, 1))
    assert classifier.classify(mosaic, scale).label == "colon_n"
    mosaic[-len(cancer) :, -len(cancer) :] = cancer
    answer = classifier.classify(mosaic, scale)
    assert answer.status == "uncertain"
    assert "1 of 12 fields look like colon_aca" in answer.reason


def test_threads_change_nothing(classifier, examples):
    paths = list(examples.values()) * 12
    expected = list(classifier.classify_all(paths))
    assert list(edgecancer.Classifier(threads=2).classify_all(paths)) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classifier.classify, paths)) == expected


@pytest.mark.process
def test_a_bad_image_is_a_record_and_the_rest_go_on(cli, tmp_path, examples):
    (tmp_path / "text.jpg").write_text("not an image")
    (tmp_path / "empty").mkdir()
    paths = [
        tmp_path / "text.jpg",
        examples["lung_scc"],
        tmp_path / "absent.png",
        tmp_path / "empty",
    ]
    output = cli("classify", *paths, examples["unfamiliar"], "--format", "jsonl", status=1).stdout
    records = [json.loads(line) for line in output.splitlines()]
    assert all(list(record) == FIELDS for record in records)
    assert [record["path"] for record in records[:4]] == list(map(str, paths))
    assert [record["status"] for record in records] == [
        "error",
        "ok",
        "error",
        "error",
        "unfamiliar",
    ]
    assert [record["label"] for record in records] == [None, "lung_scc", None, None, None]
    cli("classify", status=2)
    cli("classify", paths[1], "--um-per-px", "0", status=2)


@pytest.mark.process
def test_names_stay_text(cli, tmp_path, examples):
    names = ["=cmd().png", "[red]\x1b[2J.png"]
    for name in names:
        shutil.copy(examples["lung_n"], tmp_path / name)
    rows = list(
        csv.DictReader(io.StringIO(cli("classify", *names, "--format", "csv", cwd=tmp_path).stdout))
    )
    assert (rows[0]["path"], rows[0]["label"]) == ("'=cmd().png", "lung_n")
    assert "[red]\\x1b[2J.png" in cli("classify", *names, cwd=tmp_path).stdout


def test_a_damaged_foreign_or_newer_model_gives_one_line(model, tmp_path):
    whole = model.read_bytes()
    cases = [
        *(
            (whole[:length], "truncated")
            for length in (0, 5, 100, len(whole) // 2, len(whole) - 50)
        ),
        (b"\x89PNG" + whole, "truncated"),
        (whole.replace(b'"edgecancer_format": 1', b'"edgecancer_format": 9'), "Upgrade"),
        (whole.replace(b'"edgecancer_format"', b'"somethings_format"'), "no edgecancer manifest"),
    ]
    for content, word in cases:
        (tmp_path / model.name).write_bytes(content)
        with pytest.raises(edgecancer.EdgeCancerError, match=word) as caught:
            edgecancer.Classifier(tmp_path / model.name)
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_an_accelerator_that_is_not_there_is_an_error(model, provider):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine may have the accelerator")
    with pytest.raises(edgecancer.EdgeCancerError, match=f"(?i){provider}"):
        edgecancer.Classifier(model, provider=provider)


@pytest.mark.process
def test_classify_imports_nothing_heavy(examples):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "edgecancer_cli",
        "classify",
        examples["lung_n"],
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in report.splitlines()}
    assert "numpy" in imported
    assert not imported & {"tensorflow", "keras", "onnx", "onnxruntime", "cv2", "scipy", "rich"}


def test_the_whole_graph_runs_in_the_delegate(classifier):
    if classifier.runtime.backend != "litert":
        pytest.skip("tflite-runtime has no int8 delegate")
    interpreter = classifier.runtime._interpreter
    (delegate,) = (op for op in classifier.runtime.ops() if op["op_name"] == "DELEGATE")
    assert interpreter.get_input_details()[0]["index"] in delegate["inputs"]
    assert set(delegate["outputs"]) == {one["index"] for one in interpreter.get_output_details()}
    assert classifier.file.name == str(BUNDLED_MODEL)
