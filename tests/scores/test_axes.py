import numpy as np
import pytest

import spcrf
from benchmarks.datasets import samples
from spcrf._shared.errors import OpenQuestion
from spcrf.scores import ScoreOptions, as_scores
from tests.scenes import blobs, halves, one_hot


def network_labels(image, scores, **options):
    return spcrf.refine(image, scores, model="densecrf", iterations=0, **options).labels


@pytest.mark.parametrize(
    "arranged",
    [
        lambda p: p,
        lambda p: p[None],
        lambda p: p[:, None],
        lambda p: np.moveaxis(p, 0, -1),
        lambda p: np.moveaxis(p, 0, -1)[None],
    ],
    ids=["CHW", "1CHW", "C1HW", "HWC", "1HWC"],
)
def test_every_layout_agrees(arranged):
    image, labels = halves()
    result = spcrf.refine(image, arranged(one_hot(2 * labels, 3)))
    np.testing.assert_array_equal(result.labels, 2 * labels)
    assert result.probabilities.shape == (3, 4, 6)


def test_an_open_class_axis_is_asked_for():
    image, labels = halves((4, 4))
    scores = one_hot(labels, 4)
    with pytest.raises(OpenQuestion, match="class_axis="):
        spcrf.refine(image, scores)
    for axis, values in ("first", scores), ("last", np.moveaxis(scores, 0, -1)), (0, scores):
        np.testing.assert_array_equal(spcrf.refine(image, values, class_axis=axis).labels, labels)


def test_smoothness_settles_a_shape_that_fits_both_ways(rng):
    image = (292, 500)
    smooth = rng.normal(0, 3, (21, 1, 1)) + rng.normal(0, 0.2, (21, 36, 64))
    assert as_scores(smooth, image).class_axis == "first"
    smooth = rng.normal(0, 3, 64) + rng.normal(0, 0.2, (21, 36, 64))
    assert as_scores(smooth, image).class_axis == "last"
    with pytest.raises(OpenQuestion):
        as_scores(rng.normal(0, 3, (21, 36, 64)), image)


def test_transposed_scores_show_both_shapes():
    image, labels = halves()
    with pytest.raises(spcrf.InputError, match=r"6 x 4.*4 x 6.*transpose"):
        spcrf.refine(image, one_hot(labels.T, 2))


def test_scores_padded_to_a_square_are_never_stretched_unasked():
    image = np.zeros((300, 500, 3), np.uint8)
    rows = np.broadcast_to(np.arange(65)[:, None] >= 26, (65, 65)).astype(int)
    scores = one_hot(rows, 21)
    with pytest.raises(spcrf.InputError, match="fit="):
        spcrf.refine(image, scores)
    assert network_labels(image, scores, fit="crop")[:, 0].argmax() == 200
    assert network_labels(image, scores, fit="stretch")[:, 0].argmax() == 120


def test_full_size_padding_is_cut_off():
    image, logits, _ = blobs()
    padded = np.pad(logits, ((0, 0), (0, 24), (0, 8)))
    np.testing.assert_array_equal(
        spcrf.refine(image, padded, fit="crop").labels, spcrf.refine(image, logits).labels
    )


@pytest.mark.parametrize("size", [(10, 14), (11, 14), (80, 112)])
def test_logits_are_resized_as_by_torch_and_before_the_softmax(size, rng, extra):
    torch = extra("torch")
    logits = torch.from_numpy(rng.normal(0, 3, (1, 3, *size)).astype(np.float32))
    expected = torch.nn.functional.interpolate(logits, (40, 56), mode="bilinear").softmax(1)[0]
    result = spcrf.refine(blobs()[0], logits, model="densecrf", iterations=0)
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "remedy"),
    [((2, 3, 4, 6), "one image's"), ((6, 4, 3, 1), "Caffe"), ((0, 4, 6), "empty"), ((24,), "axes")],
)
def test_unusable_shapes_are_explained(shape, remedy):
    with pytest.raises(spcrf.InputError, match=remedy):
        as_scores(np.zeros(shape), (4, 6))


def test_a_cropped_volume_does_not_pass_for_a_resized_one(rng):
    volume = (40, 60, 60)
    assert as_scores(rng.normal(0, 3, (2, 20, 30, 30)), volume).extent[0] == (0, 20)
    cropped = rng.normal(0, 3, (2, 38, 52, 56))
    with pytest.raises(spcrf.InputError, match="crop the image"):
        as_scores(cropped, volume)
    assert as_scores(cropped, volume, ScoreOptions(fit="stretch")).extent[0] == (0, 38)


@pytest.mark.parametrize(
    ("name", "folder", "classes"),
    [
        ("voc_test", "logits", 21),
        ("voc_test", "logits_cnn", 21),
        ("voc_tune", "logits", 21),
        ("voc_tune", "logits_cnn", 21),
        ("camvid", "logits", 11),
        ("msrc_hq", "logits", None),
    ],
)
def test_every_real_file_is_read_with_no_option(data, name, folder, classes):
    for sample in samples(data / name, folder):
        logits = sample.logits.astype(np.float16)
        for axis, values in ("first", logits), ("last", np.moveaxis(logits, 0, -1)):
            scores = as_scores(values, sample.truth.shape)
            assert (scores.kind, scores.class_axis) == ("logits", axis)
            assert scores.classes == (classes or len(logits))
