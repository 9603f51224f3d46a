import numpy as np
import pytest

from benchmarks.backbone_probes import FEATURES, probe_image
from benchmarks.places import load
from edgecancer.architectures import graph_inputs, model
from edgecancer.architectures.backbones import backbone
from edgecancer.architectures.weights import Weights
from edgecancer.errors import EdgeCancerError
from edgecancer.preprocessing import Preprocessing
from edgecancer.pretrained import BACKBONES, fetch
from edgecancer.training.examples import inference
from stand_ins import write_weights


def imported(name, path):
    inputs = graph_inputs(Preprocessing(224, 224))
    return model(inputs, backbone(name, inputs[0], Weights(path)))


@pytest.mark.parametrize("name", BACKBONES)
def test_imported_weights_give_what_pytorch_gives(name, tmp_path):
    if name in ("vgg19", "googlenet"):
        path = write_weights(name, tmp_path, small=False)
    else:
        try:
            path = fetch(BACKBONES[name].hub_name)
        except EdgeCancerError as error:
            pytest.skip(str(error))
    features = inference(imported(name, path))([probe_image()[None]]).numpy()
    runs = features.mean((0, 1, 2)).reshape(FEATURES, -1).mean(axis=1)
    np.testing.assert_allclose(runs, load("backbones")[name], rtol=1e-3, atol=1e-5)


def test_weights_of_another_network_or_kind_are_refused(tmp_path):
    with pytest.raises(EdgeCancerError, match="another --backbone"):
        imported("resnet50", write_weights("vgg19", tmp_path))
    (tmp_path / "pickled.pth").write_bytes(b"PK\x03\x04" * 10)
    with pytest.raises(EdgeCancerError, match="not a whole"):
        imported("vgg19", tmp_path / "pickled.pth")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--arch", "fusion-googlenet"), "No hub is known"),
        (("--arch", "d1", "--weights", "absent.safetensors"), "not a file"),
        (("--arch", "d1"), "Cannot download"),
    ],
)
def test_without_weights_training_stops(cli, tiles, tmp_path, monkeypatch, options, words):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    assert words in cli("train", tiles, "--out", tmp_path / "run", *options, status=1).stderr
    assert not (tmp_path / "run").exists()
