import math

import pytest

from edgecancer.decisions import ADVICE, Scores, decide
from edgecancer.manifest import Manifest, Thresholds
from edgecancer.preprocessing import Preprocessing

LIMITS = Thresholds(temperature=2, confidence=(0.8, 0.95), distance=(2, 3), faults=(0, 0, 0, 0))
MANIFEST = Manifest(
    "x", "int8", ("cancer", "benign"), ("benign",), Preprocessing(8, 8), LIMITS, 1, 1, "fields"
)


def field(cancer, distance=1, fault=None):
    logit = 2 * math.log(cancer / (1 - cancer))
    return Scores([logit, 0], [distance] * 2, [1 if at == fault else -1 for at in range(4)])


@pytest.mark.parametrize(
    ("fields", "status", "cancer"),
    [
        ([field(0.85)], "ok", 0.85),
        ([field(0.75)], "uncertain", 0.75),
        # The confidence that is enough for cancer is not enough for benign.
        ([field(0.15)], "uncertain", 0.15),
        ([field(0.01)], "ok", 0.01),
        ([field(0.99, distance=2.5)], "unfamiliar", 0.99),
        ([field(0.01, distance=2.5)], "ok", 0.01),
        ([field(0.99, distance=math.nan)], "unfamiliar", 0.99),
        ([field(0.9), field(0.8), *[field(0.01, fault=0)] * 5], "ok", 0.85),
        ([field(0.9), field(0.8, distance=9)], "unfamiliar", 0.85),
        ([field(0.9), field(0.8), field(0.1, distance=9)], "ok", 0.85),
        # Benign fields do not outvote a cancerous one.
        ([field(0.99), *[field(0.01)] * 48], "uncertain", 0.03),
    ],
)
def test_the_rule(fields, status, cancer):
    decision = decide(fields, MANIFEST)
    assert decision.status == status
    assert decision.probabilities == pytest.approx([cancer, 1 - cancer])
    assert (decision.reason is None) == (status == "ok")


@pytest.mark.parametrize(
    ("index", "fault"), list(enumerate(["blank", "dark", "defocused", "foreign"]))
)
def test_each_fault_gives_its_own_advice(index, fault):
    assert decide([field(0.99, fault=index)], MANIFEST).reason == ADVICE[fault]
