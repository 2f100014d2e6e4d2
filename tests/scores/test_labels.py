import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion
from skimage.morphology import skeletonize

import spcrf
from benchmarks.datasets import samples
from spcrf._shared.errors import OpenQuestion
from spcrf.scores import ScoreOptions, as_scores
from tests.scenes import blobs, halves

IMAGE, RIGHT = halves()


def test_zero_is_a_class():
    with pytest.raises(OpenQuestion, match='scores_are="labels"'):
        spcrf.refine(IMAGE, RIGHT * np.arange(6))
    np.testing.assert_array_equal(spcrf.refine(IMAGE, RIGHT, scores_are="labels").labels, RIGHT)


def test_palette_images_and_booleans_are_labels_unasked():
    palette = Image.fromarray(15 * RIGHT).convert("P")
    np.testing.assert_array_equal(spcrf.refine(IMAGE, palette).labels, 15 * RIGHT)
    np.testing.assert_array_equal(spcrf.refine(IMAGE, RIGHT > 0).labels, RIGHT)


def test_black_and_white_is_two_classes():
    result = spcrf.refine(IMAGE, 255 * RIGHT, scores_are="labels")
    np.testing.assert_array_equal(result.labels, RIGHT)


def test_confidence_is_shared_among_the_classes_present():
    labels = np.array([[0, 2, 5, 9, 9, 9]] * 4)
    options = {"model": "densecrf", "iterations": 0, "confidence": 0.8, "unknown": 9}
    p = spcrf.refine(IMAGE, labels, **options).probabilities
    np.testing.assert_allclose(p[:, 0, 1], [0.1, 0, 0.8, 0, 0, 0.1], atol=1e-5)
    np.testing.assert_allclose(p[:, 0, 3], [1 / 3, 0, 1 / 3, 0, 0, 1 / 3], atol=1e-5)
    p = spcrf.refine(IMAGE, labels, class_count=6, **options).probabilities
    np.testing.assert_allclose(p[:, 0, 1], [0.04, 0.04, 0.8, 0.04, 0.04, 0.04], atol=1e-5)


@pytest.mark.parametrize("unknown", [0, 255, -1])
def test_scribbles_fill_the_image(unknown, rng):
    image, _, truth = blobs()
    scribbles = np.where(rng.uniform(size=truth.shape) < 0.05, truth + 1, unknown)
    assert np.mean(spcrf.refine(image, scribbles, unknown=unknown).labels == truth + 1) > 0.99


def test_a_displaced_mask_returns_to_the_edges():
    image, _, truth = blobs()
    displaced = np.pad(truth, ((2, 0), (2, 0)), "edge")[:-2, :-2]
    refined = spcrf.refine(image, displaced, scores_are="labels").labels
    assert np.mean(refined != truth) < np.mean(displaced != truth) / 4


def test_a_map_of_one_class_keeps_it():
    result = spcrf.refine(IMAGE, np.full((4, 6), 7), scores_are="labels")
    assert (result.labels == 7).all()
    np.testing.assert_allclose(result.probabilities[7], 1, atol=1e-5)


def test_ids_past_255():
    labels = 999 * RIGHT.astype(np.uint16)
    np.testing.assert_array_equal(spcrf.refine(IMAGE, labels, scores_are="labels").labels, labels)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1, 255], {}, "unknown=255"),
        ([0, 1, -1], {}, "unknown=-1"),
        ([0, 1, 4], {"class_count": 3}, "holds 4"),
        ([0, 1, 0.5], {}, "these are scores"),
        ([3, 3, 3], {"unknown": 3}, "label at least one"),
        ([0, 1, 1], {"confidence": 0.5}, "mere chance"),
    ],
)
def test_doubtful_maps_are_refused(labels, options, message):
    with pytest.raises(spcrf.InputError, match=message):
        spcrf.refine(IMAGE, np.tile(labels, (4, 2)), scores_are="labels", **options)


@pytest.fixture(scope="module")
def photographs(data):
    return list(samples(data / "voc_tune", step=20))


def test_real_scribbles_spread_to_their_objects(photographs):
    refined = []
    for image, _, truth in photographs:
        scribbles = np.full(truth.shape, 255)
        for label in np.unique(truth):
            stroke = skeletonize(binary_erosion(truth == label, iterations=3))
            scribbles[binary_dilation(stroke, iterations=2)] = label
        refined.append(spcrf.refine(image, scribbles, unknown=255).labels)
    assert spcrf.evaluate(refined, [sample.truth for sample in photographs]).global_accuracy > 94


def test_real_masks_improve_without_their_scores(photographs):
    truths = [sample.truth for sample in photographs]
    masks = [sample.full_size_logits().argmax(axis=0) for sample in photographs]
    refined = [
        spcrf.refine(sample.image, mask, scores_are="labels").labels
        for sample, mask in zip(photographs, masks, strict=True)
    ]
    assert spcrf.evaluate(refined, truths).trimap_iou > spcrf.evaluate(masks, truths).trimap_iou + 1


@pytest.mark.parametrize("stated", [None, "labels", "probabilities", "logits"])
@pytest.mark.parametrize(
    "stored",
    [
        lambda m: m.astype(np.int64),
        lambda m: m.astype(np.float16),
        lambda m: m * np.uint8(255),
        lambda m: m * 255.0,
        lambda m: m * np.uint16(65535),
        lambda m: 2.0 * m - 1,
        lambda m: Image.fromarray(m * np.uint8(255)),
        lambda m: np.dstack([m, m, m]) * np.uint8(255),
        lambda m: np.stack([~m, m]),
        lambda m: np.stack([~m, m], axis=-1).astype(np.float32),
        lambda m: np.stack([~m, m])[None] * np.uint8(255),
    ],
)
def test_a_hard_mask_gives_one_result_in_every_type(stored, stated):
    image, _, truth = blobs()
    mask = np.roll(truth == 1, 2, axis=0)
    expected = spcrf.refine(image, mask, model="densecrf")
    found = spcrf.refine(image, stored(mask), scores_are=stated, model="densecrf")
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


def test_a_one_hot_stack_keeps_its_class_count():
    result = spcrf.refine(IMAGE, np.eye(5)[2 * RIGHT])
    np.testing.assert_array_equal(result.labels, 2 * RIGHT)
    assert result.classes == 5


def test_a_few_soft_pixels_make_no_hard_mask():
    grey = np.zeros((600, 800), np.uint8)
    grey[0, :2] = 128, 255
    assert not as_scores(grey, grey.shape, ScoreOptions("probabilities")).labels


def test_255_is_no_foreground_among_many_classes():
    with pytest.raises(OpenQuestion, match="unknown=255"):
        spcrf.refine(IMAGE, 255 * RIGHT, scores_are="labels", class_count=21)
