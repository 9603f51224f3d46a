import json
import shutil

import numpy as np
import pytest
from PIL import Image

from edgecancer import Classifier, EdgeCancerError
from edgecancer.cases import Case
from edgecancer.classifier import Prediction
from edgecancer.decisions import ADVICE


def answer(kind):
    status = {"blank": "unfamiliar", "distant": "unfamiliar", "uncertain": kind, "error": kind}.get(
        kind, "ok"
    )
    label = kind if status == "ok" else None
    return Prediction(None, status, label, 1, {"colon_aca": 1}, ADVICE.get(kind), "")


@pytest.mark.parametrize(
    ("kinds", "verdict"),
    [
        (["colon_n"] * 99 + ["colon_aca"], "colon_aca"),
        (["lung_aca", "lung_scc", "lung_scc", "error"], "lung_scc"),
        (["colon_n", "blank", "blank"], "colon_n"),
        (["colon_n"] * 9 + ["uncertain"], "uncertain"),
        (["colon_n"] * 9 + ["distant"], "uncertain"),
        (["colon_n"] * 9 + ["error"], "uncertain"),
        (["colon_n", "distant", "distant"], "unfamiliar"),
        (["blank"], "unfamiliar"),
        ([], "unfamiliar"),
        (["error"], "error"),
    ],
)
def test_one_cancer_decides_and_doubt_bars_benign(kinds, verdict):
    case = Case("a", Classifier().manifest)
    for kind in kinds:
        case.add(answer(kind))
    summary = case.summary()
    assert (summary.label or summary.status, summary.images) == (verdict, len(kinds))


@pytest.mark.process
def test_cases_by_folder_and_by_table(cli, examples, tmp_path):
    for name, kind in {
        "=a/1": "colon_n",
        "=a/2": "colon_aca",
        "b/3": "colon_n",
        "b/4": "colon_n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(examples[kind], tmp_path / f"{name}.png")
    (tmp_path / "t.csv").write_text("file;patient\n1;x\n2;y\n3;x\n4;y\n")

    def labels(*options):
        lines = cli(
            "classify", ".", *options, "--format", "jsonl", cwd=tmp_path
        ).stdout.splitlines()
        return {record["case"]: record["label"] for record in map(json.loads, lines)}

    assert labels("--cases") == {"=a": "colon_aca", "b": "colon_n"}
    assert labels("--groups", "t.csv") == {"x": "colon_n", "y": "colon_aca"}
    assert (
        "\n'=a,ok,colon_aca,2,"
        in cli("classify", ".", "--cases", "--format", "csv", cwd=tmp_path).stdout
    )


def test_an_organ_limits_the_labels_and_makes_no_cancer_benign(examples):
    colon = Classifier(organ="colon")
    found = colon.classify(examples["colon_aca"])
    assert found.label == "colon_aca"
    assert found.probabilities["colon_aca"] + found.probabilities["colon_n"] == pytest.approx(1)
    benign, cancer = (np.asarray(Image.open(examples[name])) for name in ("colon_n", "lung_scc"))
    for rows in range(0, 192, 8):
        mix = np.vstack([benign[:rows], cancer[rows:]])
        free = Classifier().classify(mix).probabilities
        assert colon.classify(mix).label in (None, "colon_aca") or free["lung_scc"] < 0.05
    with pytest.raises(EdgeCancerError, match="liver"):
        Classifier(organ="liver")
