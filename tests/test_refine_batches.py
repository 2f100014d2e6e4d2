"""`spcrf.refine` on a batch gives each image what it would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spcrf
from tests.scenes import blobs

QUICK = {"model": "densecrf", "iterations": 2}


def batch(count=3, shape=(20, 28)):
    scenes = [blobs(shape, seed=seed) for seed in range(count)]
    images, logits, truths = map(np.stack, zip(*scenes, strict=True))
    return np.moveaxis(images, -1, 1), logits, truths


def assert_each_as_alone(found, images, scores, **options):
    assert len(found.labels) == len(found.probabilities) == len(images)
    for index, (image, own) in enumerate(zip(images, scores, strict=True)):
        alone = spcrf.refine(np.moveaxis(image, 0, -1), own, class_axis="first", **options)
        assert_array_equal(found.labels[index], alone.labels)
        assert_array_equal(found.probabilities[index], alone.probabilities)


@pytest.mark.parametrize(("count", "shape"), [(1, (20, 28)), (3, (20, 28)), (2, (6, 8))])
def test_a_batch_of_any_length_keeps_its_axis(count, shape):
    images, logits, _ = batch(count, shape)
    options, logits = {"fit": "stretch", **QUICK}, logits[..., ::2, ::2]
    assert_each_as_alone(
        spcrf.refine(images, logits, threads=2, **options), images, logits, **options
    )


def test_volumes_in_tensors(extra):
    torch, (volumes, logits, _) = extra("torch"), batch(2, (6, 8, 10))
    options = {"spacing": (2, 1, 1), **QUICK}
    found = spcrf.refine(torch.tensor(volumes) / 255, torch.tensor(logits), **options)
    assert_each_as_alone(found, volumes, logits, **options)


def test_each_image_gets_its_own_segments():
    images, logits, truths = batch(2)
    found = spcrf.refine(images, logits, model="dense-ho", segments=[truths])
    alone = spcrf.refine(images[1], logits[1], model="dense-ho", segments=[truths[1]])
    assert_array_equal(found.probabilities[1], alone.probabilities)


def test_nodata_in_one_image_and_out_over_the_scores():
    images, logits, _ = batch(2)
    images[1, :, :5] = 0
    out = logits.copy()
    found = spcrf.refine(images, out, nodata=0, out=out, **QUICK)
    assert found.probabilities is out
    assert_array_equal(found.valid, images.any(axis=1))
    assert_each_as_alone(found, images, logits, nodata=0, **QUICK)


def test_label_maps_share_their_number_of_classes():
    images, _, truths = batch(2)
    masks = (truths * np.array([1, 4])[:, None, None])[:, None]
    options = {"scores_are": "labels", **QUICK}
    found = spcrf.refine(images, masks, **options)
    alone = spcrf.refine(images[0], masks[0], **options)
    assert (alone.classes, found.classes) == (3, 9)
    assert_array_equal(
        found.probabilities[0], np.pad(alone.probabilities, [(0, 6), (0, 0), (0, 0)])
    )


def test_evaluate_takes_a_batch_s_result_for_images_and_not_for_a_volume():
    images, logits, truths = batch()
    found = spcrf.refine(images, logits, **QUICK)
    expected = spcrf.evaluate(list(found.labels), list(truths))
    assert_array_equal(spcrf.evaluate(found, truths).per_image(), expected.per_image())


def test_bad_batches_get_clear_errors():
    images, logits, truths = batch()
    spoiled = logits.copy()
    spoiled[2, 1, 3, 4] = np.inf
    for arguments, options, message in [
        ((images, logits[:2]), {}, r"needs scores \(3, classes"),
        ((images, truths), {}, "with as many axes"),
        ((np.moveaxis(images, 1, -1), logits), {}, "give `spacing=`"),
        ((images, spoiled), {}, "image 2: "),
        ((images, logits), {"segments": [truths[0]]}, "a batch of 3 maps"),
        ((images, logits), {"out": logits[0]}, r"of shape \(3, 3, 20, 28\)"),
    ]:
        with pytest.raises(spcrf.InputError, match=message):
            spcrf.refine(*arguments, **options)
