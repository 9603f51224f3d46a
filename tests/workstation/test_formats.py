"""Each folder of tests/formats is a converted run that an earlier version wrote. None is ever remade."""

from pathlib import Path

import pytest
from PIL import Image

from edgecancer import Classifier, architectures, runs
from edgecancer.data import Source
from edgecancer.metrics import softmax
from edgecancer.planning import Request, plan
from edgecancer.training.examples import inference
from edgecancer.training.train import train

FOLDERS = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parents[1].glob("formats/*")), ids=lambda folder: folder.name
)


@FOLDERS
def test_its_files_and_its_network_still_answer(folder):
    settings, image = runs.open_finished_run(folder).settings, folder / "lung_aca.png"
    infer = inference(architectures.load(folder / runs.NETWORK))
    logits = infer([settings.preprocessing.read(image)[None]]).numpy()[0]
    for ending in ("tflite", "onnx"):
        classifier = Classifier(folder / f"model.int8.{ending}")
        answer, temperature = classifier.classify(image), classifier.manifest.thresholds.temperature
        assert answer.label == "lung_aca"
        shares = list(answer.probabilities.values())
        assert shares == pytest.approx(softmax(logits / temperature), abs=0.02)


@FOLDERS
def test_it_can_be_fine_tuned(folder, tiles, tmp_path):
    run = plan(Request(Source(tiles), tmp_path / "run", epochs=2, init=str(folder)))
    assert train(run)["validation"]["accuracy"] > 0.9
    assert run.settings.preprocessing.input_px == Image.open(folder / "lung_aca.png").width
