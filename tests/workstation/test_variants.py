from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgecancer import architectures, runs
from edgecancer.classifier import Classifier
from edgecancer.data import Dataset, Sample, Source
from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.planning import Request, plan
from edgecancer.preprocessing import Feed
from edgecancer.registry import EDGE_RECIPE, find_architecture
from edgecancer.training.augment import Views
from edgecancer.training.ensembles import common_split, ensemble
from edgecancer.training.loop import balance
from edgecancer.training.store import PixelStore
from edgecancer.training.train import stalled, train
from edgecancer.variants import Variant, shape_row
from edgecancer_convert.convert import convert
from edgecancer_convert.float_parts import Op, float_parts
from stand_ins import write_weights


def trained(tiles, out, name, epochs, init=None, **variant):
    run = plan(Request(Source(tiles), out, name, epochs, init=init, variant=Variant(**variant)))
    train(run)
    return run


def test_unlike_runs_make_one_file(tiles, tmp_path, monkeypatch):
    weights = (write_weights("resnet50", tmp_path),)
    frozen = {"backbones": ("resnet50",), "weights": weights}
    first = trained(tiles, tmp_path / "a", "fusion-vgg19", 2, **frozen)
    with monkeypatch.context() as patch:
        # The features are on disk now, so nothing may compute them again.
        patch.delattr(Feed, "make")
        other_head = trained(tiles, tmp_path / "b", None, 0, str(first.folder), head="svm")
    members = [other_head, trained(tiles, tmp_path / "c", "rse-edge", 2, "bundled")]
    metrics = ensemble(members, tmp_path / "both")
    run = runs.open_run(tmp_path / "both")
    assert metrics["test"]["accuracy"] > 0.9
    assert "frozen resnet50 (resnet50.safetensors), svm head" in run.settings.variant
    each = [member.predictions() for member in members]
    for path, shares in run.predictions().items():
        mean = np.mean([list(one[path].values()) for one in each], axis=0)
        assert list(shares.values()) == pytest.approx(mean, abs=0.05)
    for file in convert(run, run.dataset()):
        classifier = Classifier(file.path)
        assert file.agreement > 0.9
        assert set(classifier.runtime.inputs) == {
            "image_after_constancy_average_clahe",
            "image_192of192px",
        }
        assert str(tmp_path).encode() not in classifier.file.content
    with pytest.raises(EdgeCancerError, match="steps outside its graph"):
        next(convert(run, run.dataset(), ["mobile"]))


def test_whole_trains_the_backbone_and_flattens(tiles, tmp_path):
    weights = (write_weights("densenet201", tmp_path),)
    frozen, whole = (
        architectures.load(
            trained(tiles, tmp_path / str(whole), "d1", 1, weights=weights, whole=whole).folder
            / runs.NETWORK
        )
        for whole in (False, True)
    )
    stems = [
        next(w.numpy() for w in network.weights if w.shape[:2] == (7, 7))
        for network in (frozen, whole)
    ]
    assert 0 < np.abs(stems[0] - stems[1]).max() < 1e-3
    assert (
        architectures.count_parameters(whole) - architectures.count_parameters(frozen)
        == 63 * 16 * 1024
    )


def test_weights_carry_over_to_another_input_size(tiles, tmp_path):
    parent = trained(tiles, tmp_path / "a", "rse-edge", 3, input_px=64)
    child = trained(tiles, tmp_path / "b", None, 0, str(parent.folder), input_px=128)
    before, after = (architectures.load(run.folder / runs.NETWORK) for run in (parent, child))
    assert (before.input_shape[1], after.input_shape[1]) == (64, 128)
    for one, other in zip(before.get_weights(), after.get_weights(), strict=True):
        assert np.array_equal(one, other)
    # The paper's crop keeps its share of the field.
    assert shape_row(find_architecture("rse"), Variant(input_px=112))[1].field_px == 128
    with pytest.raises(UsageError, match="backbone"):
        shape_row(find_architecture("d1"), Variant(input_px=112))


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_asked_share_of_views_keeps_its_colours(share, tmp_path):
    Image.new("RGB", (64, 64), pink := (200, 120, 180)).save(tmp_path / "a.png")
    _, preprocessing, recipe = shape_row(
        find_architecture("rse-edge"), Variant(input_px=64, own_colours=share)
    )
    with closing(PixelStore([tmp_path / "a.png"], preprocessing, None, tmp_path)) as store:
        views, rng = Views(store, recipe.augmentation, recipe.own_colours), np.random.default_rng(0)
        kept = [np.allclose(views.draw(0, rng)[32, 32], pink, atol=3) for _ in range(300)]
    assert np.mean(kept) == pytest.approx(share, abs=0.1)


def test_options_that_do_not_fit_a_row_are_refused():
    edge = find_architecture("rse-edge")
    assert shape_row(edge, Variant(stain="macenko"))[1].feeds == (Feed(("macenko",)),)
    assert shape_row(find_architecture("colonnet"), Variant(stain="none"))[1].extra is None
    for variant in (
        Variant(("resnet50",)),
        Variant(whole=True),
        Variant(head="20-layers"),
        Variant(balance="up"),
        Variant(input_px=100),
        Variant(own_colours=float("nan")),
    ):
        with pytest.raises(UsageError):
            shape_row(edge, variant)


@pytest.mark.parametrize(
    ("kind", "repeats", "counts"),
    [
        ("weights", (), (7, 3)),
        ("down", (), (3, 3)),
        ("repeat", (), (7, 7)),
        ("down", (("b", 3),), (3, 9)),
    ],
)
def test_balancing(kind, repeats, counts):
    labels = np.repeat([0, 1], (7, 3))
    pool = balance(labels, replace(EDGE_RECIPE, balance=kind, repeats=repeats), "ab", 0)
    assert tuple(np.bincount(labels[pool])) == counts
    assert set(pool) >= {7, 8, 9}
    assert max(Counter(pool[pool < 7]).values()) == 1


def test_training_stops_five_epochs_after_the_lowest_loss():
    losses = [3, 1, 2, 1, 2, 2, 2]
    assert [stalled(losses[:n], 5) for n in range(8)] == [False] * 7 + [True]
    assert not stalled(losses, 0)


def test_an_ensemble_is_tested_only_on_what_no_member_saw():
    def split(*sides):
        return Dataset(
            Path(), tuple(Sample(str(n), "a", str(n // 2), s) for n, s in enumerate(sides))
        )

    one = split("test", "test", "test", "test", "test", "test")
    other = split("train", "test", "test", "validation", "test", "test")
    sides = [sample.split for sample in common_split([one, other]).samples]
    assert sides == ["train", "train", "validation", "validation", "test", "test"]


def test_float_parts_grow_from_the_head_and_spare_a_gate():
    sides = {"stem": 32, "gate": 1, "gated": 32, "deep": 8, "mean": 1, "dense": 0}
    names = ["image", *sides]
    ops = [Op(name, [names[at]], [name], sides[name]) for at, name in enumerate(sides)]
    assert [set(part) for _, part in float_parts(ops, 64)] == [
        {"mean", "dense"},
        {"mean", "dense", "stem", "gate", "gated"},
        set(sides),
    ]
