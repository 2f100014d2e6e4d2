import pickle

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import spcrf
from tests.scenes import blobs, halves, one_hot

IMAGE, LOGITS, TRUTH = blobs()


def strided(array):
    return np.repeat(array, 2, axis=1)[:, ::2]


@pytest.mark.parametrize("stored", [np.asfortranarray, strided, lambda a: a[::-1].copy()[::-1]])
def test_memory_order_does_not_matter(stored):
    found = spcrf.refine(stored(IMAGE), stored(LOGITS)).probabilities
    np.testing.assert_array_equal(found, spcrf.refine(IMAGE, LOGITS).probabilities)


@pytest.mark.parametrize("model", ["balanced", "dense-potts"])
@pytest.mark.parametrize("scores", [LOGITS, softmax(LOGITS, axis=0)], ids=["logits", "softmax"])
@pytest.mark.parametrize("image", [IMAGE, IMAGE * 0.3], ids=["uint8", "float"])
def test_inputs_are_never_changed(image, scores, model):
    originals = image, scores, TRUTH.astype(np.int32)
    given = [array.copy() for array in originals]
    result = spcrf.refine(*given[:2], segments=given[2:], model=model)
    assert not np.shares_memory(result.probabilities, given[1])
    for array, original in zip(given, originals, strict=True):
        np.testing.assert_array_equal(array, original)


def test_read_only_inputs(tmp_path):
    np.save(tmp_path / "scores.npy", LOGITS)
    mapped = np.load(tmp_path / "scores.npy", mmap_mode="r")
    found = spcrf.refine(np.asarray(Image.fromarray(IMAGE)), mapped).labels
    np.testing.assert_array_equal(found, spcrf.refine(IMAGE, LOGITS).labels)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_tensors_as_a_network_takes_and_gives_them(dtype, extra):
    torch = extra("torch")
    image = torch.from_numpy(IMAGE).permute(2, 0, 1)[None] / 255
    logits = torch.from_numpy(LOGITS)[None].to(getattr(torch, dtype)).requires_grad_()
    found = spcrf.refine(image, logits, segments=torch.from_numpy(TRUTH)[None]).labels
    expected = spcrf.refine(IMAGE, logits.detach().float().numpy(), segments=[TRUTH]).labels
    np.testing.assert_array_equal(found, expected[None], strict=True)


@pytest.mark.parametrize("model", ["balanced", "dense-potts3"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (2, 2), (3, 17), (17, 4)])
def test_tiny_images(shape, model):
    image, labels = halves(shape)
    result = spcrf.refine(image, one_hot(4 * labels, 5, 0.999), model=model)
    np.testing.assert_array_equal(result.labels, 4 * labels)


@pytest.mark.parametrize(("classes", "dtype"), [(256, np.uint8), (257, "u2"), (1000, "u2")])
def test_many_classes(classes, dtype):
    image, labels = halves((12, 20))
    expected = (classes - 1) * labels.astype(int)
    result = spcrf.refine(image, one_hot(expected, classes))
    np.testing.assert_array_equal(result.labels, expected)
    assert result.labels.dtype == dtype
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, atol=1e-4)


def test_void_is_never_a_class():
    image, labels = halves()
    result = spcrf.refine(image, one_hot(255 * labels, 256), nodata=0)
    np.testing.assert_array_equal(result.labels, np.where(labels, 255, 65535))


def test_too_many_classes_are_refused():
    with pytest.raises(spcrf.InputError, match="limit of 4,096"):
        spcrf.refine(halves()[0], np.zeros((5000, 4, 6)))


@pytest.mark.parametrize("model", ["balanced", "densecrf", "dense-potts"])
@pytest.mark.parametrize("bands", [1, 2])
def test_volumes(model, bands):
    image, logits, truth = blobs((12, 20, 24), bands=bands, seed=1)
    result = spcrf.refine(image.squeeze(), logits, spacing=(2, 1, 1), model=model)
    assert np.mean(result.labels != truth) < np.mean(logits.argmax(axis=0) != truth) / 3
    assert result.probabilities.shape == logits.shape


def test_distant_slices_do_not_influence_each_other():
    middle = (np.indices((5, 6, 7))[0] == 2).astype(int)
    image, scores = np.zeros(middle.shape), one_hot(middle, 2, 0.7)

    def labels(spacing):
        return spcrf.refine(image, scores, model="densecrf", spacing=spacing).labels

    assert not labels((0.5, 0.5, 0.5)).any()
    np.testing.assert_array_equal(labels((500, 0.5, 0.5)), middle)


def test_volumes_are_taken_only_when_asked_for():
    image, scores = np.zeros((5, 6, 7)), np.full((2, 5, 6, 7), 0.5)
    with pytest.raises(spcrf.InputError, match="spacing="):
        spcrf.refine(image, scores)
    with pytest.raises(spcrf.InputError, match="2 x 5 x 6 but the image is 5 x 6 x 7"):
        spcrf.refine(image, scores[..., 0], spacing=(1, 1, 1))
    for spacing in (1, 0, 1), 2, "fine":
        with pytest.raises(spcrf.InputError, match="positive number for each axis"):
            spcrf.refine(image, scores, spacing=spacing)


def test_out_receives_every_probability():
    image = np.ma.masked_array(IMAGE[..., 0], TRUTH == 0)
    out = np.full((5, *TRUTH.shape), np.nan, np.float32)
    assert spcrf.refine(image, 2 * TRUTH, scores_are="labels", out=out).probabilities is out
    expected = spcrf.refine(image, 2 * TRUTH, scores_are="labels").probabilities
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(spcrf.InputError, match="out="):
        spcrf.refine(IMAGE, LOGITS, out=out)


def test_a_result_can_cross_to_another_process():
    result = spcrf.refine(IMAGE, LOGITS)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.labels, result.labels)
    np.testing.assert_array_equal(copy.probabilities, result.probabilities)
