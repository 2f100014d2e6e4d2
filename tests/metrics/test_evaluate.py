import tracemalloc

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.ndimage import distance_transform_edt

import spcrf
from spcrf import InputError, evaluate
from spcrf.metrics import FIGURES
from spcrf.metrics.bands import within
from spcrf.metrics.figures import Figure
from tests.metrics import reference
from tests.metrics.reference import random_mask


def test_void_pixels_are_not_scored():
    result = evaluate([0, 1, 1, 0, 1], [0, 1, 2, 0, 255], classes=3)
    assert result.global_accuracy == approx(75)
    assert result.average_accuracy == approx(200 / 3)
    assert result.mean_iou == approx(50)


def test_a_class_in_neither_mask_is_undefined():
    result = evaluate([0, 1, 0, 1], [0, 1, 0, 0], classes=3)
    assert result.per_class() == approx([200 / 3, 50, np.nan], nan_ok=True)
    assert result.mean_iou == approx(175 / 3)
    assert (result.global_accuracy, result.average_accuracy) == approx((75, 250 / 3))


def test_a_class_that_is_only_predicted_counts_on_request():
    assert evaluate([0, 2, 1, 1], [0, 0, 1, 1]).mean_iou == approx(75)
    assert evaluate([0, 2, 1, 1], [0, 0, 1, 1], mean_over="union").mean_iou == approx(50)


def test_counts_are_pooled_over_images():
    result = evaluate([[0, 0, 0, 0], [0, 1, 1, 1]], [[0, 0, 0, 1], [0, 1, 1, 1]])
    assert result.mean_iou == approx(77.5)
    assert result.per_image().mean() == approx(68.75)


@pytest.mark.parametrize("white", [1, 255])
def test_a_set_of_0_and_255_has_two_classes(white):
    assert evaluate([0, 0, 0, white], [0, 0, 255, 255]).mean_iou == approx(175 / 3)
    assert evaluate([0, 0, 0, white], [0, 0, 1, 1]).mean_iou == approx(175 / 3)


def test_a_set_of_minus_and_plus_one_has_two_classes():
    assert evaluate([0, 0, 0, 1], [-1, -1, 1, 1]).mean_iou == approx(175 / 3)
    assert evaluate([[0, 1], [0, 1]], [[-1, 1], [0, 1]]).true_pixels.tolist() == [1, 2]


def test_255_is_void_if_said_or_if_any_mask_has_another_id():
    assert evaluate([0, 0, 0, 1], [0, 0, 255, 255], void=255).mean_iou == 100
    truths = (np.array(truth) for truth in ([0, 255], [0, 1]))
    assert evaluate([[0, 0], [0, 1]], truths).mean_iou == 100


def test_255_is_a_class_among_many():
    assert evaluate([0, 0, 999], [0, 255, 999], classes=1000).per_class()[255] == 0


def test_a_void_prediction_is_a_miss_and_no_class():
    result = evaluate([0, 255, 1, 1], [0, 0, 1, 1], mean_over="union")
    assert (result.mean_iou, result.global_accuracy) == approx((75, 75))


def test_negative_ids_are_void():
    assert evaluate([0, 1, 1], [0, -100, 1]).mean_iou == 100


def test_label_map_translates_the_truth():
    assert evaluate([0, 0, 1, 1], [0, 1, 2, 255], label_map={0: 255, 1: 0, 2: 1}).mean_iou == 100


@pytest.mark.parametrize(
    ("prediction", "truth", "options", "message"),
    [
        ([0, 1, 1], [0, 1, 11], {"classes": 11}, "void=11"),
        ([0, 5], [0, 1], {"classes": 2}, "prediction holds the id 5"),
        ([0, 1], [0, 7], {"label_map": {0: 0}}, "id 7"),
        ([0.2, 0.9], [0, 1], {}, "fractions"),
        (list(range(200)), [0, 1] * 100, {}, "scores_are"),
        ([0, 1] * 100, list(range(200)), {}, "soft edges"),
        ([0, 1], [0, 70000], {}, "70000"),
        (np.zeros((4, 6)), np.ones((6, 4)), {}, r"\(4, 6\).*\(6, 4\)"),
        ([[0, 1]], [[0, 1], [0, 1]], {}, "predictions end after 1"),
        ([0, 1], [9, 9], {"void": 9}, "labelled pixel"),
        ([], [], {}, "labelled pixel"),
        ([0, 1], [0, 1], {"figures": ["jaccard"]}, "mean_iou"),
        ([0, 1], [0, 1], {"trimap_widths": [0]}, "trimap_widths"),
        ([0, 1], [0, 1], {"classes": -1}, "`classes=` must be"),
        ([0, 1], [0, 1], {"mean_over": "all"}, "union"),
        ([0, 1], [0, 1], {"void": "none"}, "void"),
    ],
)
def test_refusals(prediction, truth, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(prediction, truth, **options)


def test_a_figure_that_was_not_computed_says_how_to_get_it():
    with pytest.raises(InputError, match="figures="):
        _ = evaluate([0, 1], [0, 1]).boundary_f


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32])
def test_any_dtype_and_order(rng, dtype):
    prediction, truth = (random_mask(rng, (30, 41), 2) for _ in range(2))
    expected = evaluate(prediction, truth, figures=FIGURES)
    result = evaluate(np.asfortranarray(prediction, dtype), truth.astype(dtype), figures=FIGURES)
    assert [result[name] for name in FIGURES] == [expected[name] for name in FIGURES]


@pytest.mark.parametrize("shape", [(70, 131), (3, 200), (14, 25, 33)])
def test_figures_match_their_definitions(rng, shape):
    truths = [random_mask(rng, shape, 4, void_share=0.1) for _ in range(3)]
    predictions = [np.roll(truth % 255, 3, axis=-1) for truth in truths]
    result = evaluate(predictions, truths, figures=FIGURES, trimap_widths=[1, 2, 20])

    def expected(region):
        return approx(reference.mean_iou(predictions, truths, region))

    assert result.mean_iou == expected(lambda mask, truth: mask)
    assert result.boundary_iou == expected(lambda mask, truth: reference.rim(mask))
    assert list(result.trimap_curve) == [1, 2, 5, 20]
    for width, value in result.trimap_curve.items():
        assert value == expected(lambda mask, truth, w=width: mask & reference.band(truth, w))
    labels = np.unique(truths[0])[:-1]
    scores = [reference.f_score(predictions[0], truths[0], label) for label in labels]
    assert result.per_image("boundary_f")[0] == approx(np.mean(scores))


def test_bands_are_euclidean_for_any_shape(rng):
    for _ in range(150):
        seeds = rng.random(rng.integers(1, 20, rng.integers(1, 4))) < 0.01
        seeds.flat[rng.integers(seeds.size)] = True
        width = int(rng.integers(1, 25))
        assert np.array_equal(within(seeds, width), distance_transform_edt(~seeds) < width)


def test_a_mask_without_boundaries_adds_nothing_to_the_trimap(rng):
    prediction, truth = (random_mask(rng, (30, 41), 3) for _ in range(2))
    result = evaluate([prediction, prediction], [truth, np.ones_like(truth)])
    assert result.trimap_iou == evaluate(prediction, truth).trimap_iou
    assert np.isnan(result.per_image("trimap_iou")[1])


def test_contours_match_up_to_the_tolerance():
    truth = np.zeros((375, 500), np.uint8)
    truth[100:200, 100:200] = 1
    scores = [evaluate(np.roll(truth, n, 1), truth, figures=["boundary_f"]) for n in (5, 6, 300)]
    assert scores[0].boundary_f == 100
    assert 0 < scores[1].boundary_f < 100
    assert scores[2].boundary_f == 0


def test_a_distance_needs_one_registration(monkeypatch):
    def farthest_miss(match):
        prediction, truth = match.masks()
        rows = np.zeros((2, match.classes))
        for label in np.unique(truth[truth >= 0]):
            distances = distance_transform_edt(prediction != label, match.truth.spacing)
            rows[:, label] = 1, distances[truth == label].max()
        return rows

    figure = Figure("Hausdorff", farthest_miss, lambda cases, distance: distance / cases)
    monkeypatch.setitem(FIGURES, "hausdorff", figure)
    truths = [[0, 0, 1, 1, 1, 1]] * 2
    near, far = [0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 1]
    before = evaluate([near, far], truths, figures=["mean_iou", "hausdorff"])
    assert before.per_class("hausdorff").tolist() == [0, 2]
    assert before.per_image("hausdorff").tolist() == [0.5, 1.5]
    after = evaluate(truths, truths, figures=["hausdorff"])
    assert spcrf.compare(before, after, "hausdorff").change == -1


def test_confusion_counts_each_pair():
    result = evaluate([[0, 1, 1, 2]] * 2, [[0, 0, 1, 255]] * 2, confusion=True)
    assert result.confusion == {(0, 0): 2, (0, 1): 2, (1, 1): 2}


def test_the_interval_is_that_of_a_plain_paired_bootstrap(rng):
    truths = [random_mask(rng, (12, 17), 3) for _ in range(25)]
    before, after = (
        [np.where(rng.random(t.shape) < noise * rng.random(), 0, t) for t in truths]
        for noise in (0.6, 0.4)
    )
    tables = [
        np.array([np.bincount((t * 3 + p).ravel(), minlength=9) for p, t in zip(masks, truths)])  # noqa: B905
        for masks in (before, after)
    ]
    draws = rng.integers(25, size=(4000, 25))
    pooled = np.array([table[draws].sum(axis=1).reshape(-1, 3, 3) for table in tables])
    hits = pooled.diagonal(axis1=2, axis2=3)
    scores = 100 * (hits / (pooled.sum(2) + pooled.sum(3) - hits)).mean(axis=2)

    change, *ends = spcrf.compare(evaluate(before, truths), evaluate(after, truths))
    assert ends == approx(np.quantile(scores[1] - scores[0], [0.025, 0.975]), abs=1)
    assert ends[0] < change < ends[1]
    assert spcrf.compare(evaluate(after, truths), evaluate(after, truths)) == (0, 0, 0)


@pytest.mark.parametrize("images", [3, 8])
def test_the_interval_seldom_finds_a_change_where_there_is_none(rng, images):
    truths = np.tile([0, 1], (images, 200))

    def guess():
        flips = rng.random(truths.shape) < rng.uniform(0.1, 0.3, (images, 1))
        return evaluate(list(truths ^ flips), list(truths), figures=["mean_iou"])

    differences = [spcrf.compare(guess(), guess()) for _ in range(60)]
    assert sum(not low < 0 < high for _, low, high in differences) <= 7


def test_two_gains_of_unlike_size_prove_nothing():
    truths = [np.tile([0, 1], size) for size in (5000, 10)]
    worse = [
        truth * (np.arange(truth.size) >= n) for truth, n in zip(truths, (1000, 10), strict=True)
    ]
    change, low, _ = spcrf.compare(evaluate(worse, truths), evaluate(truths, truths))
    assert low < 0 < change


def test_memory_follows_the_classes_present_and_not_all_classes():
    def masks():
        return (np.full((40, 50), [index, 999 - index] * 25) for index in range(300))

    tracemalloc.start()
    result = evaluate(masks(), masks(), classes=1000, confusion=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.mean_iou == 100
    assert peak < 300 * 2500  # dense counts would take 64,000 bytes an image, its masks 8,000
