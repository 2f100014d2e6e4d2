"""Dice, HD95 and surface Dice of every class, against DeepMind's surface-distance."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import surface_distance

import spcrf
from benchmarks.harness import print_table, seconds
from spcrf.metrics import SCAN_FIGURES

TOLERANCE = 2  # millimetres


def run(data: Path) -> None:
    warnings.filterwarnings("ignore", "Please import", DeprecationWarning)  # the peer's
    header = ["Masks", "surface-distance, CPU s", "spcrf, CPU s", "Ratio"]
    print_table("Dice, HD95 and surface Dice", header, rows(data))


def rows(data: Path) -> Iterator[list[object]]:
    (mask,), (truth,) = (_volumes(data / "ct" / folder) for folder in ("masks", "labels"))
    yield ["ct", *_race([mask], [truth], (3, 3, 3))]

    finer = [each.repeat(2, axis=0).repeat(4, axis=1).repeat(4, axis=2) for each in (mask, truth)]
    shifted = np.roll(finer[0], 1, axis=(0, 1, 2))
    yield ["ct at 488 x 404 x 60, shifted", *_race([shifted], [finer[1]], (1.5, 0.75, 0.75))]

    truths = _volumes(data / "hippocampus" / "labels")
    shifted_truths = [np.roll(each, 1, axis=(0, 1)) for each in truths]
    yield ["hippocampus, shifted", *_race(shifted_truths, truths, (1, 1, 1))]


def _volumes(folder: Path) -> list[np.ndarray]:
    paths = sorted(folder.glob("*.nii.gz"))
    return [np.ascontiguousarray(nibabel.load(path).get_fdata().T, np.uint8) for path in paths]


def _race(masks: list[np.ndarray], truths: list[np.ndarray], spacing: tuple) -> list[float]:
    """The peer is told which classes both masks have, and skips the others."""
    pairs = list(zip(masks, truths, strict=True))
    shared = [(i, label) for i, pair in enumerate(pairs) for label in np.intersect1d(*pair)[1:]]
    answers = {}

    def theirs() -> None:
        answers["theirs"] = [_peer(masks[i] == c, truths[i] == c, spacing) for i, c in shared]

    def ours() -> None:
        result = spcrf.evaluate(
            masks, truths, figures=SCAN_FIGURES, spacing=spacing, tolerance=TOLERANCE
        )
        table = np.stack([result.per_image_and_class(name) for name in SCAN_FIGURES], axis=-1)
        answers["ours"] = [table[each] for each in shared]

    peer, own = seconds(theirs, ours, repeats=2, clock=time.process_time)
    np.testing.assert_allclose(answers["ours"], answers["theirs"], rtol=1e-6)
    return [peer, own, peer / own]


def _peer(mask: np.ndarray, truth: np.ndarray, spacing: tuple) -> list[float]:
    distances = surface_distance.compute_surface_distances(truth, mask, spacing)
    return [
        100 * surface_distance.compute_dice_coefficient(truth, mask),
        surface_distance.compute_robust_hausdorff(distances, 95),
        100 * surface_distance.compute_surface_dice_at_tolerance(distances, TOLERANCE),
    ]
