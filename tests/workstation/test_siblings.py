import csv
import shutil
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image, ImageOps

from edgecancer import synthetic
from edgecancer.data import Source, load_dataset
from edgecancer.grouping import group, oddities

KIN = {
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90),
    "tilted": lambda image: image.rotate(20, Image.Resampling.BICUBIC).crop((45, 45, 275, 275)),
    "cropped": lambda image: ImageOps.flip(image).crop((70, 10, 310, 230)),
    "small": lambda image: image.resize((150, 150)),
}


def families(dataset):
    found = defaultdict(set)
    for sample in dataset.samples:
        found[sample.group].add(sample.path)
    return sorted(map(sorted, found.values()))


def rows(path):
    with open(path, newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def kin(tmp_path_factory):
    """Thirty fields, each with one or two siblings, and the true families."""
    folder, rng, truth = tmp_path_factory.mktemp("kin"), np.random.default_rng(1), []
    for number in range(30):
        name = list(synthetic.CLASSES)[number % 3]
        field = synthetic.draw_tile(name, rng, 320)
        (folder / name).mkdir(exist_ok=True)
        members = {"original": field} | {how: KIN[how](field) for how in rng.choice(list(KIN), 2)}
        truth.append(sorted(f"{name}/{number}-{how}.jpg" for how in members))
        for how, image in members.items():
            image.save(folder / name / f"{number}-{how}.jpg", quality=int(rng.integers(50, 95)))
    return folder, sorted(truth)


def test_families_are_found_and_strangers_are_not_joined(kin):
    folder, truth = kin
    assert families(group(load_dataset(Source(folder))).dataset) == truth


def test_given_groups_are_merged_with_found_ones(kin, tmp_path):
    folder, truth = kin
    given = {path: path for family in truth for path in family} | {
        truth[0][0]: "p",
        truth[1][0]: "p",
    }
    (tmp_path / "g.csv").write_text(
        "".join(f"{path},patient {name}\n" for path, name in given.items())
    )
    merged = families(group(load_dataset(Source(folder, groups=tmp_path / "g.csv"))).dataset)
    assert merged == sorted([sorted(truth[0] + truth[1]), *truth[2:]])


def test_only_an_explicit_option_splits_at_random(cli, kin, tmp_path):
    folder, truth = kin
    for option, apart, parted in [
        ((), "near-copies", False),
        (("--random-split",), "nothing", True),
    ]:
        assert (
            f"Kept apart: {apart}."
            in cli("split", folder, "--out", tmp_path / "s.csv", *option).stdout
        )
        side = {row["path"]: row["split"] for row in rows(tmp_path / "s.csv")}
        assert any(len({side[path] for path in family}) > 1 for family in truth) == parted
    (tmp_path / "labels.csv").write_text("precious")
    assert "not a split" in cli("split", folder, "--out", tmp_path / "labels.csv", status=1).stderr


def test_oddities(tiles, tmp_path):
    shutil.copytree(tiles, tmp_path / "d")
    assert oddities(group(load_dataset(Source(tmp_path / "d")))) == []
    shutil.copy(
        next((tiles / "synthetic_benign").iterdir()), tmp_path / "d/synthetic_spindle/stray.jpg"
    )
    rng = np.random.default_rng(9)
    for number in range(40):
        synthetic.draw_tile("synthetic_crowded", rng).crop((0, 0, 192, 120)).save(
            tmp_path / f"d/synthetic_crowded/w{number}.png"
        )
    report = "\n".join(oddities(group(load_dataset(Source(tmp_path / "d")))))
    for words in ("has 70 images", "conflicting labels", "stray.jpg", "40 of the 40 non-square"):
        assert words in report


def test_lc25000_does_not_leak(cli, real_data, tmp_path):
    cli("split", real_data / "lc25000", "--out", tmp_path / "s.csv")
    field = {row["filename"]: row["group"] for row in rows(real_data / "lc25000_groups.csv")}
    sides = defaultdict(list)
    for row in rows(tmp_path / "s.csv"):
        sides[row["split"]].append(field[row["path"].rpartition("/")[2]])
    trained = set(sides["train"])
    assert np.mean([one in trained for one in sides["test"]]) <= 0.01
    assert len(sides["test"]) == pytest.approx(0.15 * len(field), rel=0.05)
