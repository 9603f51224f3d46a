import math
from collections import Counter

import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops

from edgecancer import synthetic
from edgecancer.features import DESCRIPTORS, STEPS, enhancement, glpp, handcrafted, macenko
from edgecancer.preprocessing import DESCRIPTOR_SIZES

TILE = np.asarray(synthetic.draw_tile("synthetic_crowded", np.random.default_rng(0), 224))
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STAINS /= np.linalg.norm(STAINS, axis=1, keepdims=True)


def stained(amounts, stains):
    return np.rint(255 * np.exp(-amounts @ stains)).astype(np.uint8)


def amounts():
    """Pure haematoxylin, pure eosin, and mixtures."""
    rng = np.random.default_rng(0)
    return (
        rng.uniform(0.4, 1.2, (96, 96, 2))
        * np.array([(1, 0), (0, 1), (1, 1)])[rng.integers(3, size=(96, 96))]
    )


def test_macenko_finds_planted_stains_and_gives_the_targets():
    own = amounts()
    tile = stained(own, STAINS)
    np.testing.assert_allclose(
        macenko.find_stains(macenko.DENSITY[tile].reshape(-1, 3)), STAINS, atol=0.02
    )
    gains = macenko.TARGET_AMOUNTS / np.percentile(own, 99, axis=(0, 1))
    expected = stained(own * gains, macenko.TARGET_STAINS)
    for other in (tile, stained(own * (0.6, 1.3), np.array([[0.55, 0.76, 0.35], [0.2, 0.9, 0.4]]))):
        assert np.abs(macenko.normalise(other) - expected.astype(int)).mean() < 3


def test_macenko_leaves_blank_grey_and_single_stain_tiles():
    flat = [np.full((64, 64, 3), level, np.uint8) for level in (0, 128, 255)]
    single = [stained(amounts() * only, STAINS) for only in ((1, 0), (0, 1))]
    for tile in (*flat, *single, TILE[..., [1, 1, 1]]):
        assert (macenko.normalise(np.ascontiguousarray(tile)) == tile).all()


def test_colour_constancy_and_the_average_filter():
    tile = np.array([[(60, 90, 120), (180, 90, 180)]], np.uint8)
    assert enhancement.colour_constancy(tile).tolist() == [[[60, 120, 96], [180, 120, 144]]]
    expected = (
        16 * ndimage.uniform_filter(TILE.astype(float), (4, 4, 0), mode="mirror") - TILE
    ) / 15
    np.testing.assert_allclose(enhancement.average(TILE), expected, atol=0.51)


def test_clahe_by_its_definition():
    rng = np.random.default_rng(0)
    grey = (rng.normal(0, 12, (512, 512)) + np.linspace(70, 180, 512)).clip(0, 255).astype(np.uint8)
    curves = np.zeros((8, 8, 256))
    for row, column in np.ndindex(8, 8):
        block = grey[row * 64 :, column * 64 :][:64, :64]
        shares = np.minimum(np.bincount(block.ravel(), minlength=256) / block.size, 2 / 256)
        curves[row, column] = 255 * np.cumsum(shares + (1 - shares.sum()) / 256)
    places = [*(np.indices(grey.shape) / 64 - 0.5), grey]
    expected = ndimage.map_coordinates(curves, places, order=1, mode="nearest")
    ours = enhancement.clahe(np.dstack([grey] * 3))[..., 0]
    assert np.abs(ours - expected).mean() < 1.5 < np.abs(grey - expected).mean() / 5


def test_glpp_by_hand():
    # Clockwise from the top left the bits are 0 1 1 0 0 0 0 1, and the other way 1 0 0 0 0 1 1 0.
    grey = np.array([[1, 5, 9], [7, 5, 2], [0, 4, 3]], np.uint8)
    assert glpp.pattern(grey, 1).tolist() == [[0b10000110]]
    assert glpp.pattern(np.pad(grey, 1, constant_values=9), 2).tolist() == [[2**16 - 1]]
    assert [len(set(glpp.ring(radius))) for radius in glpp.RADII] == [8, 16, 24]
    assert np.flatnonzero(glpp.describe(np.zeros_like(TILE))).tolist() == [63, 127, 191]


def test_wavelet_features_by_hand():
    grey = TILE[..., 1]
    a, b, c, d = (grey[row::2, column::2] / 255 for row in (0, 1) for column in (0, 1))
    bands = np.array([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d]) / 2
    expected = [figure(band) for band in bands for figure in (np.mean, np.var, np.std)]
    np.testing.assert_allclose(handcrafted.wavelet(grey), expected, atol=1e-9)


def test_binary_patterns_by_hand():
    # A lone bright pixel has every neighbour darker, which is code 0. No pixel of the ground has any.
    grey = np.zeros((20, 20), np.uint8)
    grey[10, 10] = 200
    shares = handcrafted.binary_patterns(grey)
    all_set = (handcrafted.LBP_CODES - 2) * 203 // 213
    assert dict(zip(np.flatnonzero(shares), shares[shares > 0], strict=True)) == {
        0: 1 / 400,
        all_set: 399 / 400,
    }


def test_fuzzy_colours_by_the_formula():
    tile, expected = TILE[:6, :6], np.zeros(16)
    for pixel in tile.reshape(-1, 3):
        gaps = [math.dist(pixel // 16 * 16 + 7.5, colour) for colour in handcrafted.COLOURS]
        expected += [1 / sum((gap / other) ** 2 for other in gaps) / 36 for gap in gaps]
    np.testing.assert_allclose(handcrafted.fuzzy_colours(tile), expected, rtol=1e-5)


def test_haralick_features_by_their_definitions():
    grey = TILE[:24, :24, 1]
    level, pairs = (grey // 8).astype(int), []
    for (row, column), one in np.ndenumerate(level):
        for down, across in ((0, 1), (1, 1), (1, 0), (1, -1)):
            if row + down < 24 and 0 <= column + across < 24:
                other = level[row + down, column + across]
                pairs += [(one, other), (other, one)]
    first, second = np.array(pairs).T

    def entropy(values):
        return -sum(n / len(pairs) * math.log2(n / len(pairs)) for n in Counter(values).values())

    matrix = graycomatrix(grey // 8, [1], np.radians([0, 45, 90, 135]), 32, True).sum(
        3, keepdims=True
    )
    known = [
        graycoprops(matrix, key).item()
        for key in ("ASM", "contrast", "correlation", "variance", "homogeneity")
    ]
    sums, gaps, single = first + second, abs(first - second), entropy(first)
    expected = [
        *known,
        sums.mean(),
        sums.var(),
        entropy(sums),
        entropy(pairs),
        gaps.var(),
        entropy(gaps),
    ]
    information = 2 * single - entropy(pairs)
    expected += [-information / single, math.sqrt(1 - math.exp(-2 * information * math.log(2)))]
    np.testing.assert_allclose(handcrafted.cooccurrence(grey), expected)


@pytest.mark.parametrize(
    "tile", [TILE, TILE[::2, ::-2], np.zeros_like(TILE), np.full_like(TILE, 255)]
)
def test_every_step_and_descriptor_has_its_shape_on_any_tile(tile):
    for step in STEPS.values():
        assert (step(tile).shape, step(tile).dtype) == (tile.shape, np.uint8)
    for name, describe in DESCRIPTORS.items():
        assert np.isfinite(describe(tile)).sum() == DESCRIPTOR_SIZES[name]
