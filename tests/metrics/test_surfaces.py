"""Dice, HD95 and surface Dice, against DeepMind's surface-distance."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.ndimage import gaussian_filter

import spcrf
from spcrf import InputError, evaluate
from spcrf.metrics import SCAN_FIGURES

pytestmark = pytest.mark.filterwarnings("ignore:Please import:DeprecationWarning")  # the peer's


def blobs(rng, shape, blur):
    """Return a truth with classes 0 to 3 that touch each other and the frame, and a prediction."""
    fields = gaussian_filter(rng.normal(size=(2, 4, *shape)), (0, 0, *[blur] * len(shape)))
    return fields[0].argmax(axis=0), (fields[0] + 0.4 * fields[1]).argmax(axis=0)


def peer_figures(peer, prediction, truth, spacing, tolerance):
    distances = peer.compute_surface_distances(truth, prediction, spacing)
    return [
        100 * peer.compute_dice_coefficient(truth, prediction),
        peer.compute_robust_hausdorff(distances, 95),
        100 * peer.compute_surface_dice_at_tolerance(distances, tolerance),
    ]


def figures(result):
    """Return (cases, classes, figures) values."""
    return np.stack([result.per_image_and_class(name) for name in SCAN_FIGURES], axis=-1)


@pytest.mark.parametrize("shape", [(17, 22, 25), (2, 30, 9), (40, 53)])
@pytest.mark.parametrize("blur", [0, 1, 2])
def test_each_case_and_class_matches_the_peer(extra, rng, shape, blur):
    truths, predictions = zip(*(blobs(rng, shape, blur) for _ in range(3)), strict=True)
    spacings = rng.uniform(0.4, 3, (3, len(shape)))
    options = {"spacing": spacings, "tolerance": 1.5, "label_map": "same"}
    found = figures(evaluate(predictions, truths, figures=SCAN_FIGURES, **options))
    for case, label in np.ndindex(3, 3):
        masks = predictions[case] == label + 1, truths[case] == label + 1
        if all(mask.any() for mask in masks):
            expected = peer_figures(extra("surface_distance"), *masks, spacings[case], 1.5)
            assert found[case, label + 1] == approx(expected)


def test_a_real_scan_matches_the_peer(extra, data):
    paths = (data / "ct" / folder / "ct.nii.gz" for folder in ("masks", "labels"))
    mask, truth = (np.asarray(extra("nibabel").load(path).dataobj) for path in paths)
    result = evaluate(mask, truth, figures=SCAN_FIGURES, spacing=(3, 3, 3), tolerance=3)
    for label in np.intersect1d(mask, truth)[1:]:
        masks = mask == label, truth == label
        expected = peer_figures(extra("surface_distance"), *masks, (3, 3, 3), 3)
        assert figures(result)[0, label] == approx(expected)


def box(label=1, shift=0):
    mask = np.zeros((10, 12, 14), np.uint8)
    mask[2 + shift : 6 + shift, 3:9, 4:10] = label
    return mask


def test_distances_are_in_the_unit_of_the_spacing():
    before, after = (
        evaluate(box(shift=shift), box(), figures=SCAN_FIGURES, spacing=(2.5, 1, 1))
        for shift in (2, 0)
    )
    assert (before.dice, before.hd95) == (50, 5)
    assert (after.dice, after.hd95, after.surface_dice) == (100, 0, 100)
    assert spcrf.compare(before, after, "hd95").change == -5


def test_the_rules_for_empty_classes():
    empty, diagonal = box(0), math.hypot(20, 12, 14)
    predictions, truths = [box(), empty, box(), empty, box(2)], [box(), box(), empty, empty, empty]
    options = {"figures": SCAN_FIGURES, "spacing": (2, 1, 1)}
    result, wrong = evaluate(predictions, truths, **options), [0, diagonal, 0]
    expected = [[100, 0, 100], wrong, wrong, [np.nan] * 3, [np.nan] * 3]
    np.testing.assert_allclose(figures(result)[:, 1], expected)
    assert np.isnan(figures(result)[:, 0]).all()
    assert (result.dice, result.hd95) == approx((100 / 3, 2 * diagonal / 3))
    assert evaluate(predictions, truths, mean_over="union", **options).dice == approx(100 / 6)


def test_void_is_cut_from_both_masks():
    truth, prediction = box(), box()
    truth[8:], prediction[8:] = 255, 1
    result = evaluate([prediction], [truth], figures=SCAN_FIGURES, void=255)
    assert (result.dice, result.hd95, result.surface_dice) == (100, 0, 100)


@pytest.mark.parametrize("axis", range(3))
def test_one_slice_has_outlines(axis):
    truth, prediction = box()[3], np.roll(box()[3], 2, axis=0)
    flat = evaluate(prediction, truth, figures=SCAN_FIGURES, spacing=(0.5, 2))
    masks = (np.expand_dims(mask, axis) for mask in (prediction, truth))
    thin = evaluate(*masks, figures=SCAN_FIGURES, spacing=np.insert([0.5, 2], axis, 7))
    assert flat.hd95 == 1
    np.testing.assert_array_equal(figures(thin), figures(flat))


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0, 1), 2, [(1, 1, 1)]])
def test_a_wrong_spacing_is_refused(spacing):
    with pytest.raises(InputError, match="spacing="):
        evaluate([box()] * 2, [box()] * 2, figures=SCAN_FIGURES, spacing=spacing)
