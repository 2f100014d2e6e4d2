"""No result depends on a buffer that the caller has used again."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spcrf
from spcrf.grid import GridCRF
from spcrf.pydensecrf import densecrf


def inputs(rng, shape=(40, 56), classes=12):
    """Return an image, and full-size logits in which most classes are out of the question."""
    right = np.broadcast_to(np.arange(shape[1]) >= shape[1] // 2, shape)
    image = np.uint8(right[..., None] * 150 + rng.integers(9, size=(*shape, 3)))
    logits = rng.normal(-15, 1, (classes, *shape)).astype("f")
    logits[:2] = np.where([~right, right], 1, -1) + rng.normal(0, 1, (2, *shape))
    return image, logits


def reused(arrays):
    buffer = np.empty_like(arrays[0])
    for array in arrays:
        buffer[:] = array
        yield buffer


@pytest.fixture
def tiled(monkeypatch):
    monkeypatch.setattr("spcrf.refining.tiling._LARGEST_TILE_BYTES", 10**6)
    monkeypatch.setattr("spcrf.refining.problem._KEPT_MARGINALS", 0)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("model", [None, "densecrf", "dense-ho"])
def test_probabilities_may_be_read_after_the_inputs_have_changed(rng, request, model, is_large):
    if is_large:
        request.getfixturevalue("tiled")
    image, logits = inputs(rng)
    segments = [np.int32(image[..., 0] > 99)] if model == "dense-ho" else None
    expected = spcrf.refine(image, logits, model=model, segments=segments).probabilities
    result = spcrf.refine(image, logits, model=model, segments=segments)
    for array in image, logits, result.labels, *(segments or ()):
        array[:] = rng.integers(9, size=array.shape)
    assert_array_equal(result.probabilities, expected)


@pytest.mark.usefixtures("tiled")
def test_a_change_to_inputs_that_are_too_large_to_copy_is_an_error(rng, monkeypatch):
    monkeypatch.setattr("spcrf._shared.arrays.MOST_COPIED_BYTES", 0)
    image, logits = inputs(rng)
    first, second = (spcrf.refine(image, logits, model="densecrf") for _ in range(2))
    assert_array_equal(first.probabilities.argmax(axis=0), first.labels)
    logits[:2] *= -1
    with pytest.raises(spcrf.InputError, match="have changed"):
        _ = second.probabilities


@pytest.mark.usefixtures("tiled")
def test_the_scores_may_receive_the_probabilities(rng):
    image, logits = inputs(rng)
    image = image / 255
    image[0, 0] = np.nan
    expected = spcrf.refine(image, logits, model="densecrf").probabilities
    spcrf.refine(image, logits, model="densecrf", out=logits)
    assert_array_equal(logits, expected)


def test_the_drop_in_has_read_its_arguments_when_a_call_returns(rng):
    def infer(spoil):
        image, logits = inputs(np.random.default_rng(0))
        energy, features, compat = (
            -logits.reshape(12, -1),
            image.reshape(-1, 3).T.astype("f", order="C"),
            -np.ones(12, "f"),
        )
        crf = densecrf.DenseCRF2D(56, 40, 12)
        crf.setUnaryEnergy(energy)
        crf.addPairwiseBilateral(20, 10, image, 3)
        crf.addPairwiseEnergy(features, compat)
        for array in (image, energy, features, compat) * spoil:
            array[:] = rng.integers(9, size=array.shape)
        first = crf.inference(2)
        if spoil:
            crf.inference(0)
        return first

    assert_array_equal(infer(spoil=True), infer(spoil=False))


def test_evaluate_takes_generators_that_fill_one_buffer(rng):
    predictions, truths = np.uint8(255 * rng.integers(2, size=(2, 5, 8, 9)))
    expected = spcrf.evaluate(predictions, truths).per_image()
    assert_array_equal(spcrf.evaluate(reused(predictions), reused(truths)).per_image(), expected)


def test_grid_takes_generators_that_fill_one_buffer(rng):
    masks = np.uint8(rng.integers(2, size=(3, 3, 3)).repeat(4, 1).repeat(4, 2))
    images = masks + rng.normal(0, 0.1, masks.shape)
    crf = GridCRF().fit(reused(images), reused(masks))
    assert_array_equal(crf.predict(reused(images)), masks)


def test_tune_takes_sequences_that_load_into_one_buffer(rng):
    class Loader(list):
        def __getitem__(self, index):
            buffer = vars(self).setdefault("buffer", super().__getitem__(index).copy())
            buffer[:] = super().__getitem__(index)
            return buffer

    images, scores = zip(*(inputs(rng) for _ in range(4)), strict=True)
    images, scores = (
        [np.roll(each, 5 * n, axis) for n, each in enumerate(arrays)]
        for arrays, axis in ((images, 1), (scores, 2))
    )
    data = images, scores, [np.uint8(image[..., 0] > 99) for image in images]
    expected, result = (
        spcrf.tune(*each, model="densecrf", iterations=0, budget=30)
        for each in (data, map(Loader, data))
    )
    assert result == expected
