import numpy as np
import pytest
from PIL import Image

from edgecancer import architectures, explanations, heat, runs
from edgecancer.classifier import Classifier
from edgecancer.data import Source
from edgecancer.planning import Request, plan
from edgecancer.registry import find_architecture
from edgecancer.synthetic import draw_tile
from edgecancer.training.saliency import Saliency
from edgecancer.training.train import train
from edgecancer_convert.convert import convert

# isort: split
import keras

CUES = {"blue": (20, 90, 230), "red": (230, 40, 20)}
# As striking as a cue, but in every image, so that a map must know the class to find the cue.
DECOYS = [(20, 200, 40), (240, 230, 20), (10, 10, 10), (255, 255, 255)]
SIDE = 40


def planted(name, rng):
    """An image, and the row and column of its cue's middle."""
    pixels = np.array(draw_tile("synthetic_benign", rng))
    corners = [
        np.array(divmod(cell, 3)) * 64 + rng.integers(64 - SIDE, size=2)
        for cell in rng.permutation(9)
    ]
    for (top, left), colour in zip(corners, (CUES[name], *DECOYS), strict=False):
        pixels[top : top + SIDE, left : left + SIDE] = colour
    return pixels, corners[0] + SIDE / 2


def test_every_map_peaks_on_a_planted_cue_until_the_weights_are_randomised(cli, tmp_path):
    rng = np.random.default_rng(0)
    for name in CUES:
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(80):
            Image.fromarray(planted(name, rng)[0]).save(tmp_path / f"data/{name}/{number}.png")
    run = plan(Request(Source(tmp_path / "data"), tmp_path / "run", epochs=6, random_split=True))
    train(run)
    images = [(name, *planted(name, rng)) for name in CUES for _ in range(10)]

    def hits(explain):
        found = {}
        for name, pixels, middle in images:
            for method, one in explain(pixels, name).maps.items():
                for kind, shown in ((method, one), (f"{method} emphasised", heat.emphasised(one))):
                    peak = np.argwhere(shown == shown.max()).mean(axis=0) * len(pixels) / len(shown)
                    found.setdefault(kind, []).append(np.abs(peak - middle).max() <= SIDE * 0.75)
        return {kind: np.mean(each) for kind, each in found.items()}

    def by_network(network):
        saliency = Saliency(network, run.settings.preprocessing)
        return hits(
            lambda pixels, name: explanations.from_network(saliency, list(CUES), pixels, (), name)
        )

    def by_file():
        classifier = Classifier(next(convert(run, run.dataset())).path)
        return hits(lambda pixels, name: explanations.from_file(classifier, pixels, name))

    learnt = by_network(architectures.load(run.folder / runs.NETWORK)) | by_file()
    assert len(learnt) == 10 and min(learnt.values()) >= 0.9, learnt
    cli(
        "explain",
        *sorted(tmp_path.glob("data/*/0.png")),
        "--run",
        run.folder,
        "--out",
        tmp_path / "maps",
    )
    assert len(list((tmp_path / "maps").iterdir())) == 2 * 8 + 1
    assert Image.open(tmp_path / "maps/grid.png").width == 9 * (heat.CELL_PX + 4)
    keras.utils.set_random_seed(0)
    scrambled = architectures.build(find_architecture("rse-edge"), 2)
    scrambled.save(run.folder / runs.NETWORK)
    chance = by_network(scrambled) | by_file()
    assert max(chance.values()) <= 0.5, chance


def test_the_papers_sigmoid():
    assert heat.emphasised(np.array([0, 0.5, 0.52])) == pytest.approx(
        [0, 0.5, 1 / (1 + np.exp(-1))], abs=1e-9
    )
