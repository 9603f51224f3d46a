import json
import os
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from edgecancer import Classifier, synthetic
from edgecancer.errors import ImageError
from edgecancer.images import read_pixels

pytestmark = pytest.mark.xdist_group("ct")
PATIENT = "Ngozi^Example"
WINDOW = (-500, 1400)


def phantom(name, rng):
    """Hounsfield units: a textured disc in air."""
    texture = np.asarray(synthetic.draw_tile(name, rng))[..., 1] * 5.0 - 900
    inside = np.hypot(*(np.indices(texture.shape) - 96)) < 90
    return np.where(inside, texture, -1000).round() // 2 * 2


def write(path, stored, slope=1, intercept=-1024, polarity="MONOCHROME2", bits=16, **fields):
    file = pydicom.Dataset()
    file.set_pixel_data(stored, polarity, bits)
    file.SOPClassUID, file.Modality, file.PatientName = uid.CTImageStorage, "CT", PATIENT
    file.RescaleSlope, file.RescaleIntercept = slope, intercept
    file.update(fields)
    file.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture(scope="module")
def model(cli, tmp_path_factory):
    """Trained on slices with no file ending, as scanners write them."""
    home, rng = tmp_path_factory.mktemp("ct"), np.random.default_rng(0)
    for name in list(synthetic.CLASSES)[:2]:
        (home / "data" / name).mkdir(parents=True)
        for number in range(20):
            write(home / f"data/{name}/IM{number}", (phantom(name, rng) + 1024).astype(np.uint16))
    window = ",".join(map(str, WINDOW))
    options = ("--init", "bundled", "--epochs", 2, "--random-split", f"--window={window}")
    results = [
        cli("train", "data", "--out", "run", *options, cwd=home),
        cli("convert", "run", cwd=home),
    ]
    written = [path.read_bytes() for path in (home / "run").iterdir()]
    assert not any(
        b"Ngozi" in one for one in (*written, *((r.stdout + r.stderr).encode() for r in results))
    )
    return home / "run/model.int8.tflite"


def test_every_way_of_storing_a_slice_gives_the_clean_answer(model, tmp_path):
    classifier, units = Classifier(model), phantom("synthetic_crowded", np.random.default_rng(1))
    assert classifier.manifest.preprocessing.window_hu == WINDOW
    clean = classifier.classify(
        np.rint(np.clip((units + 1200) / 1400, 0, 1) * 255).astype(np.uint8)
    )
    assert clean.label == "synthetic_crowded"
    usual = (units + 1024).astype(np.uint16)
    forms = [
        {"stored": usual},
        {"stored": usual, "WindowCenter": 40, "WindowWidth": 350},
        {"stored": units.astype(np.int16), "intercept": 0},
        {"stored": usual // 2, "slope": 2},
        {"stored": usual, "polarity": "MONOCHROME1"},
        {"stored": 4095 - usual, "polarity": "MONOCHROME1", "bits": 12},
        {"stored": 4095 - usual, "polarity": "MONOCHROME1", "intercept": -3071},
        {"stored": 4095 - usual, "polarity": "MONOCHROME1", "slope": -1, "intercept": 3071},
    ]
    for form in forms:
        answer = classifier.classify(write(tmp_path / "a.dcm", **form))
        assert answer.probabilities == pytest.approx(clean.probabilities, abs=1e-3), form


def test_what_is_not_one_ct_slice_is_refused_without_quoting_the_file(tmp_path):
    stored = np.zeros((64, 64), np.uint16)
    cases = {
        "not a CT": write(tmp_path / "mr.dcm", stored, Modality="MR"),
        "several slices": write(tmp_path / "many.dcm", np.stack([stored] * 2)),
        "no rescale": write(tmp_path / "raw.dcm", stored, RescaleSlope=None),
        "polarity": write(
            tmp_path / "bone.dcm", stored + 1500, polarity="MONOCHROME1", intercept=500
        ),
        "80,000,000": write(tmp_path / "vast.dcm", stored, Rows=60000, Columns=60000),
        "truncated": write(tmp_path / "torn.dcm", stored),
    }
    os.truncate(cases["truncated"], 4000)
    for words, path in cases.items():
        with pytest.raises(ImageError, match=words) as caught:
            read_pixels(path, 64)
        assert "Ngozi" not in str(caught.value)


def test_the_real_slices(cli, model, real_data):
    result = cli("classify", real_data / "dicom", "--model", model, "--format", "jsonl")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(records) == 3 and not result.stderr
    for record in records:
        file = pydicom.dcmread(Path(record["path"]))
        units = file.pixel_array * float(file.RescaleSlope) + float(file.RescaleIntercept)
        grey = np.rint(np.clip((units + 1200) / 1400, 0, 1) * 255).astype(np.uint8)
        assert record["probabilities"] == pytest.approx(
            Classifier(model).classify(grey).probabilities, abs=0.01
        )
