"""What the default model promises, whatever its weights."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import spcrf
from benchmarks import harm
from benchmarks.accuracy import CONTENDERS, measure
from benchmarks.datasets import samples
from spcrf.judge.weights import shipped_weights
from tests.scenes import blobs

Y, X = np.mgrid[:160, :192]
SMALL_THINGS = {
    "dots": (Y % 50 == 20) & (X % 50 == 20),
    "discs": (Y % 60 - 30) ** 2 + (X % 60 - 30) ** 2 <= 9,
    "wire": abs(Y - 80 - 30 * np.sin(X / 30)) < 0.8,
    "vessel": abs(Y - 80 - 30 * np.sin(X / 30)) < 1.5,
}


def picture_of(mask, contrast):
    noise = np.random.default_rng(0).normal(0, 6, mask.shape)
    return np.uint8(ndimage.gaussian_filter(100.0 + contrast * mask, 0.7) + noise)


def star(size, stride=1):
    """Return a picture of a star, blurred logits for it that are a little off, and the truth."""
    y, x = np.mgrid[-1 : 1 : size[0] * 1j, -1 : 1 : size[1] * 1j]
    radius, angle = np.hypot(y, x), np.arctan2(y, x)
    truth = radius < 0.55 + 0.06 * np.sin(9 * angle)
    noise = np.random.default_rng(0).normal(0, 3, (*size, 3))
    image = np.uint8(np.where(truth[..., None], [200, 90, 60], [60, 110, 160]) + noise)
    logit = 12 * np.tanh(3 * (0.56 - radius))[stride // 2 :: stride, stride // 2 :: stride]
    return image, np.float32([-logit, logit]) / 2, truth


def erasing_weights():
    """Return weights under which the network gives every pixel to the other side."""
    arrays = {name: np.zeros_like(array) for name, array in shipped_weights().arrays.items()}
    arrays["head.bias"][:4] = -100
    return replace(shipped_weights(), arrays=arrays, fine_tuned=True)


@pytest.mark.parametrize("contrast", [0, 40])
@pytest.mark.parametrize("stored", [np.uint8, np.float32, lambda m: np.float32([~m, m]) * 9 - 4])
@pytest.mark.parametrize("name", SMALL_THINGS)
def test_small_and_thin_objects_stay(name, stored, contrast):
    mask = SMALL_THINGS[name]
    labels = spcrf.refine(picture_of(mask, contrast), stored(mask)).labels
    objects, count = ndimage.label(mask, np.ones((3, 3)))
    assert min(ndimage.mean(labels, objects, range(1, count + 1))) > 0.7
    assert labels.sum() < 1.5 * mask.sum()


@pytest.mark.parametrize("name", SMALL_THINGS)
def test_no_weights_can_erase_a_confident_object(name):
    mask = SMALL_THINGS[name]
    labels = spcrf.refine(picture_of(mask, 40), mask, weights=erasing_weights()).labels
    np.testing.assert_array_equal(labels, mask)


@pytest.mark.parametrize("factor", [1 / 40, 10, 1000])
def test_the_scale_of_logits_does_not_matter(factor):
    image, logits, _ = star((120, 160), 4)
    usual, scaled = (spcrf.refine(image, s, scores_are="logits") for s in (logits, factor * logits))
    assert np.mean(usual.labels == scaled.labels) > 0.9995


@pytest.mark.parametrize(("size", "stride"), [((240, 320), 8), ((960, 1280), 32)])
def test_edges_are_found_at_any_size(size, stride):
    image, logits, truth = star(size, stride)
    given, refined = (spcrf.refine(image, logits, **k) for k in ({"iterations": 0}, {}))
    assert np.sum(refined.labels != truth) < np.sum(given.labels != truth) / 5
    np.testing.assert_array_equal(refined.probabilities.argmax(axis=0), refined.labels)
    np.testing.assert_allclose(refined.probabilities.sum(axis=0), 1, atol=1e-5)


def test_a_large_image_takes_segments_nodata_and_threads():
    image, logits, truth = star((720, 960), 24)
    image[:200, :450] = 0
    options = {"segments": [truth], "nodata": 0}
    one, two = (spcrf.refine(image, logits, threads=n, **options) for n in (1, 2))
    np.testing.assert_array_equal(one.probabilities, two.probabilities)
    np.testing.assert_array_equal(one.labels == 255, ~image.any(axis=2))
    assert np.mean(one.labels[one.valid] != truth[one.valid]) < 0.004


def test_detail_too_fine_for_the_working_size_survives_the_climb():
    image, logits, _ = star((720, 960))
    logits[:, 20:22, 30:300] = [[[-6]], [[6]]]
    labels = spcrf.refine(image, logits).labels
    assert labels[20:22, 30:300].all()


@pytest.mark.parametrize("seed", range(4))
def test_in_a_volume_edges_move_a_voxel_at_most_and_only_onto_clear_ones(seed):
    image, _, truth = blobs((14, 30, 34), bands=1, seed=seed)
    given = np.roll(truth, 3, axis=2).astype(np.uint8)
    labels = spcrf.refine(image[..., 0], given, spacing=(1, 1, 1), scores_are="labels").labels
    for label in range(3):
        assert ndimage.maximum_filter(given == label, 3)[labels == label].all()
    assert np.sum(labels != truth) <= np.sum(given != truth)
    noise = np.random.default_rng(seed).integers(90, 110, truth.shape, np.uint8)
    unmoved = spcrf.refine(noise, given, spacing=(1, 1, 1), scores_are="labels").labels
    np.testing.assert_array_equal(unmoved, given)


def test_scribbles_fill_the_image():
    image, _, truth = star((120, 160))
    scribbles = np.zeros(truth.shape, np.uint8)
    scribbles[58:62, 60:100], scribbles[4:8], scribbles[-8:-4] = 2, 1, 1
    assert np.mean(spcrf.refine(image, scribbles, unknown=0).labels == 1 + truth) > 0.99


@pytest.mark.parametrize("name", ["drive", "ct", "perfect buildings", "perfect camvid"])
def test_real_masks_that_a_crf_ruins_are_not_harmed(name, data):
    whole = next(case for case in harm.cases(data) if case.name == name)
    case = whole._replace(samples=lambda: list(whole.samples())[:2])
    given, refined = measure(case, {key: CONTENDERS[key] for key in ("Input", "learned")})
    assert refined.mean_iou > given.mean_iou - 0.3
    assert refined.trimap_iou > given.trimap_iou - 0.3


def test_on_photographs_it_gains_more_than_densecrf_at_any_size(data):
    images, logits, truths = zip(*samples(data / "voc_tune", step=20), strict=True)

    def trimap(images, **options):
        masks = [spcrf.refine(*pair, **options).labels for pair in zip(images, logits, strict=True)]
        masks = [
            m[:: len(m) // len(t), :: len(m) // len(t)] for m, t in zip(masks, truths, strict=True)
        ]
        return spcrf.evaluate(masks, truths).trimap_iou

    doubled = [Image.fromarray(i).resize((2 * i.shape[1], 2 * i.shape[0])) for i in images]
    densecrf = trimap(images, model="densecrf")
    assert min(trimap(images), trimap(doubled)) > densecrf + 1
