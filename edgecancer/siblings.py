"""Finding images that show the same field: copies, flips, turns, crops and re-encodings.

Colour histograms and a search among all SIFT keypoints propose a few partners for each image. SIFT matches
propose an affine map between a pair, and the pair are siblings if their fine detail agrees under it.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from edgecancer.images import read_pixels
from edgecancer.progress import SILENT, Progress

SIDE_PX = 128
KEYPOINTS = 160
PARTNERS = 16
VOTERS = 64
VOTER_SIZE = 40
MIN_MATCHES = 5
MIN_OVERLAP = 0.25
MIN_CORRELATION = 0.6
# Where each entry of a SIFT descriptor goes when the picture is mirrored.
MIRROR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True)
class Signature:
    digest: bytes  # the same for copies, also flipped or turned by right angles
    histogram: NDArray[np.float32]
    detail: NDArray[np.int8]  # (height, width), band-passed
    points: NDArray[np.float32]  # (keypoints, 2)
    descriptors: NDArray[np.uint8]  # (keypoints, 128)


def signature(path: Path) -> Signature:
    pixels = read_pixels(path, SIDE_PX)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    keypoints, descriptors = cv2.SIFT.create(KEYPOINTS, 3, 0.01, 10, 1.6).detectAndCompute(
        grey, None
    )
    if descriptors is None:
        descriptors = np.zeros((0, 128), np.float32)
    # RootSIFT: dot products of these compare better than distances of the raw ones.
    descriptors = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    counts = cv2.calcHist([pixels], [0, 1, 2], None, [12] * 3, [0, 256] * 3).ravel()
    smooth = grey.astype(np.float32)
    detail = cv2.GaussianBlur(smooth, (0, 0), 0.8) - cv2.GaussianBlur(smooth, (0, 0), 3)
    turns = [np.rot90(side, turn) for side in (pixels, pixels[::-1]) for turn in range(4)]
    return Signature(
        min(hashlib.sha256(turn.tobytes()).digest() for turn in turns),
        np.sqrt(counts / counts.sum()),
        np.clip(detail * 32 / (detail.std() + 1e-3), -127, 127).astype(np.int8),
        np.array([point.pt for point in keypoints], np.float32).reshape(-1, 2),
        (descriptors * 255).astype(np.uint8),
    )


def _maps(one: Signature, other: Signature) -> Iterator[Any]:
    """Affine maps from one image to the other that several keypoints agree on."""
    if min(len(one.points), len(other.points)) < MIN_MATCHES:
        return
    ours, theirs = one.descriptors.astype(np.float32), other.descriptors.astype(np.float32)
    rows = np.arange(len(ours))
    for candidates in (theirs, theirs[:, MIRROR]):
        distance = 1 - ours @ candidates.T / 255**2
        nearest = distance.argmin(axis=1)
        best = distance[rows, nearest]
        distance[rows, nearest] = 1
        clear = best < 0.7 * distance.min(axis=1)
        if len(set(nearest[clear])) >= MIN_MATCHES:
            matrix, agreeing = cv2.estimateAffine2D(
                one.points[clear],
                other.points[nearest[clear]],
                ransacReprojThreshold=2,
                maxIters=200,
            )
            if matrix is not None and agreeing.sum() >= MIN_MATCHES - 1:
                yield matrix


def same_field(one: Signature, other: Signature) -> bool:
    for matrix in _maps(one, other):
        area = abs(np.linalg.det(matrix[:, :2]))
        if not 1 / 8 < area < 8:
            continue
        size = other.detail.shape[::-1]
        moved = cv2.warpAffine(one.detail.astype(np.float32), matrix, size, borderValue=(np.nan,))
        shared = ~np.isnan(moved)
        if shared.sum() > MIN_OVERLAP * min(shared.size, one.detail.size * area):
            ours, theirs = moved[shared], other.detail[shared].astype(np.float32)
            if ours @ theirs > MIN_CORRELATION * np.linalg.norm(ours) * np.linalg.norm(theirs):
                return True
    return False


def _by_colour(signatures: Sequence[Signature], count: int) -> list[list[int]]:
    """For each image, those with the nearest colour histograms, best first."""
    vectors = np.stack([one.histogram for one in signatures])
    count = min(count, len(vectors) - 1)
    vectors = vectors[:, vectors.any(axis=0)]
    found = []
    for start in range(0, len(vectors), 512):
        unlike = -(vectors[start : start + 512] @ vectors.T)
        np.fill_diagonal(unlike[:, start:], np.inf)
        near = np.argpartition(unlike, count, axis=1)[:, :count]
        order = np.take_along_axis(unlike, near, axis=1).argsort(axis=1)
        found.append(np.take_along_axis(near, order, axis=1))
    return list(np.concatenate(found).tolist())


def _by_keypoints(signatures: Sequence[Signature], count: int) -> list[list[int]]:
    """For each image, those that hold the nearest neighbours of most of its keypoints."""
    chosen = [one.descriptors[:VOTERS] for one in signatures]
    owners = np.repeat(np.arange(len(chosen)), [len(part) for part in chosen])
    if len(owners) < 4 * VOTER_SIZE:
        return [[] for _ in signatures]

    def unmirrored(part: NDArray[np.uint8]) -> NDArray[np.float32]:
        ours, mirrored = part.astype(np.float32), part[:, MIRROR].astype(np.float32)
        return np.where(np.arange(128) <= MIRROR, ours + mirrored, np.abs(ours - mirrored))

    sample = unmirrored(np.concatenate(chosen[:: len(chosen) // 256 + 1]))
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, -VOTER_SIZE:].astype(np.float32)
    points = np.concatenate([unmirrored(part) @ axes for part in chosen])
    cv2.setRNGSeed(0)
    near, _ = cv2.flann.Index(points, {"algorithm": 1, "trees": 2}).knnSearch(
        points, 4, params={"checks": 48}
    )
    votes: list[Counter[int]] = [Counter() for _ in signatures]
    for ours, theirs in zip(
        np.repeat(owners, 4).tolist(),
        owners[np.asarray(near, np.intp)].ravel().tolist(),
        strict=True,
    ):
        if ours != theirs:
            votes[ours][theirs] += 1
    return [[other for other, n in vote.most_common(count) if n > 1] for vote in votes]


def join_siblings(
    signatures: Sequence[Signature], families: DisjointSet, progress: Progress = SILENT
) -> None:
    """Merge the families, which hold indices, of every two images that show the same field."""
    proposals = (_by_colour(signatures, PARTNERS), _by_keypoints(signatures, PARTNERS))
    tried = set()
    # The likeliest pairs come first, so that most later ones are already in one family.
    for rank in range(PARTNERS):
        for partners in proposals:
            for one, others in enumerate(partners):
                for other in others[rank : rank + 1]:
                    if (one, other) not in tried and not families.connected(one, other):
                        tried.add((one, other))
                        if same_field(signatures[one], signatures[other]):
                            families.merge(one, other)
        progress.step("Finding siblings", rank + 1, PARTNERS)
