import numpy as np
import pytest
from scipy.ndimage import zoom
from scipy.special import expit, log_softmax, softmax

import spcrf
from spcrf._shared.errors import OpenQuestion
from spcrf.scores import ScoreOptions, as_scores, decide
from tests.scenes import blobs, halves, one_hot


def start(scores, **options):
    """Return the probabilities that inference starts from."""
    image = np.zeros((4, 6), np.uint8)
    return spcrf.refine(image, scores, model="densecrf", iterations=0, **options).probabilities


@pytest.mark.parametrize("shape", [(4, 6), (1, 4, 6), (4, 6, 1), (1, 1, 4, 6)])
def test_one_channel_is_a_foreground_score(shape):
    image, labels = halves()
    result = spcrf.refine(image, (0.1 + 0.8 * labels).reshape(shape))
    np.testing.assert_array_equal(result.labels, labels)
    assert result.classes == 2


def test_one_channel_of_logits_goes_through_a_sigmoid(rng):
    logits = rng.normal(0, 3, (4, 6))
    np.testing.assert_allclose(start(logits)[1], expit(logits), atol=1e-5)


def test_logits_are_not_clipped_like_probabilities():
    logits = np.broadcast_to(np.float32([2, 5])[:, None, None], (2, 4, 6))
    np.testing.assert_allclose(start(logits)[:, 0, 0], (0.047, 0.953), atol=1e-3)
    with pytest.raises(spcrf.InputError, match='scores_are="logits"'):
        start(logits, scores_are="probabilities")


@pytest.mark.parametrize(
    "stored",
    [
        lambda p: p,
        lambda p: p.astype(np.float16),
        lambda p: p.astype(">f4"),
        lambda p: np.rint(255 * p).astype(np.uint8),
        lambda p: np.rint(255 * p),
        lambda p: np.rint(65535 * p).astype(np.uint16),
        lambda p: 100 * p,
        lambda p: np.log(p),
    ],
    ids=["float64", "float16", "big-endian", "uint8", "255 as floats", "uint16", "percent", "log"],
)
def test_probabilities_in_any_form(stored, rng):
    p = softmax(rng.normal(0, 1, (3, 4, 6)), axis=0)
    np.testing.assert_allclose(start(stored(p)), p, atol=5e-3)


def test_zero_probabilities_are_floored_and_logits_are_not():
    _, labels = halves()
    assert start(one_hot(labels, 2, 1 - 1e-9)).min() == pytest.approx(1e-5, rel=0.01)
    assert start(30 * one_hot(labels, 2, 1.0)).min() < 1e-12


def test_independent_sigmoids_must_be_named(rng):
    sigmoids = rng.uniform(size=(3, 4, 6))
    with pytest.raises(OpenQuestion, match="scores_are="):
        start(sigmoids)
    expected = sigmoids / sigmoids.sum(axis=0)
    np.testing.assert_allclose(start(sigmoids, scores_are="sigmoids"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [(np.uint8, 51, 204), (np.float32, 51, 204), (np.float32, 51.01, 203.99), ("u2", 13107, 52428)],
)
def test_a_grey_picture_must_be_named(dtype, low, high):
    grey = np.where(halves()[1], high, low).astype(dtype)
    with pytest.raises(OpenQuestion, match="scores_are="):
        start(grey)
    foreground = start(grey, scores_are="probabilities")[1, 0]
    np.testing.assert_allclose(foreground[[0, -1]], (0.2, 0.8), atol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_are_counted_and_placed(bad):
    image, labels = halves()
    scores = one_hot(labels, 2)
    scores[1, 2, 3] = scores[1, 3, 0] = bad
    with pytest.raises(spcrf.InputError, match=r"2 of the scores .* class 1 at \(2, 3\)"):
        spcrf.refine(image, scores)
    with pytest.raises(spcrf.InputError, match="48 of the scores"):
        spcrf.refine(image, np.full_like(scores, bad))


def test_a_value_that_the_sample_misses_is_still_checked():
    image, logits, _ = blobs((300, 400))
    for bad, message in (np.nan, r"at \(0, 0\)"), (7, "not probabilities"):
        scores = softmax(logits, axis=0)
        scores[0, 0, 0] = bad
        with pytest.raises(spcrf.InputError, match=message):
            spcrf.refine(image, scores, model="densecrf")


@pytest.mark.parametrize("fill", [np.nan, -9999, 0])
def test_fill_values_do_not_decide_the_kind(fill):
    p = softmax(blobs()[1], axis=0)
    framed = np.pad(p, ((0, 0), (5, 5), (5, 5)), constant_values=fill)
    assert as_scores(framed, framed.shape[1:]).kind == "probabilities"


def test_data_in_one_corner_is_found():
    scores = np.full((2, 600, 800), np.nan, np.float32)
    scores[:, 0, 0] = 0.5
    assert as_scores(scores, (600, 800)).kind == "probabilities"


def test_logits_and_their_softmax_give_one_result():
    image, logits, _ = blobs()
    expected = spcrf.refine(image, logits).labels
    for scores in softmax(logits, axis=0), log_softmax(logits, axis=0), logits + 1000:
        assert np.mean(spcrf.refine(image, scores).labels == expected) > 0.999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores_are": "softmax"}, "must be one of"),
        ({"fit": "pad"}, "must be one of"),
        ({"class_count": 5}, "have 2 classes"),
        ({"scores_are": "logits", "confidence": 0.8}, "are for labels"),
    ],
)
def test_wrong_options_name_themselves(options, message):
    with pytest.raises(spcrf.InputError, match=message):
        start(one_hot(halves()[1], 2), **options)


@pytest.mark.parametrize("scores", [{"out": np.zeros((2, 4, 6))}, "scores.npy", None])
def test_other_objects_are_refused(scores):
    with pytest.raises(spcrf.InputError, match="the scores"):
        start(scores)


def sigmoid_map():
    """Return a disc's sigmoid at stride 8, and the image."""
    radius = np.hypot(*(np.indices((128, 128)) - 64))
    return expit(30 - radius[4::8, 4::8]), np.uint8(100 + 60 * (radius < 30))


@pytest.mark.parametrize(
    ("scale", "stated"), [(1, None), (100, "probabilities"), (255, "probabilities")]
)
def test_the_overshoot_of_cubic_resizing_makes_no_logits(scale, stated):
    small, image = sigmoid_map()
    large = zoom(small, 8)
    assert large.min() < -0.05
    scores = as_scores(scale * large, image.shape, ScoreOptions(stated))
    np.testing.assert_allclose(scores[:, :, :][1], large.clip(0, 1), atol=1e-5)
    assert as_scores(np.stack([1 - large, large]) * scale, image.shape).certainty == scale


def test_logits_that_add_up_to_100_by_chance(rng):
    logits = rng.normal(100 / 21, 0.1, (21, 4, 6))
    logits[:2] += np.reshape([15, -15], (2, 1, 1)) * 0.3
    assert as_scores(logits, (4, 6)).kind == "logits"


@pytest.mark.parametrize("fill", [-1, 255])
def test_an_undeclared_fill_value_makes_no_logits(fill, rng):
    chances = rng.uniform(size=(20, 30))
    chances[:8] = fill
    with pytest.raises(spcrf.InputError, match="nodata"):
        spcrf.refine(np.zeros((20, 30)), chances)


@pytest.mark.parametrize(
    ("scores", "stated", "likely"),
    [
        (one_hot(halves()[1], 3), "logits", "probabilities"),
        (np.linspace(0, 1, 24).reshape(4, 6), "logits", "probabilities"),
        (np.arange(0, 240, 10).reshape(4, 6), "logits", "probabilities"),
        (np.linspace(-5, 5, 24).reshape(4, 6), "probabilities", "logits"),
        (np.linspace(0, 9, 24).reshape(4, 6), "probabilities", "logits"),
        (np.linspace(-5, 5, 72).reshape(3, 4, 6), "sigmoids", "logits"),
        (np.arange(24).reshape(4, 6) // 8, "probabilities", "labels"),
        (one_hot(halves()[1], 3)[1:], "probabilities", "sigmoids"),
    ],
)
def test_a_stated_kind_is_checked(scores, stated, likely):
    with pytest.raises(OpenQuestion, match=f'not {stated}; .*scores_are="{likely}"'):
        start(scores, scores_are=stated)


@pytest.mark.parametrize(("scale", "dtype"), [(100, "u1"), (100, "f4"), (255, "u2"), (10000, "i2")])
def test_one_channels_scale_is_found(scale, dtype):
    chances = np.linspace(0, 1, 24).reshape(4, 6)
    found = start(np.rint(scale * chances).astype(dtype), scores_are="probabilities")[1]
    np.testing.assert_allclose(found, chances, atol=0.006)


def test_a_peak_below_100_is_read_as_its_batch_is():
    def read(scores, batch):
        return as_scores(scores, (4, 6), ScoreOptions("probabilities"), batch)

    faint, percent, byte = (
        np.linspace(0, top, 24).reshape(4, 6).astype("u1") for top in (90, 100, 255)
    )
    with pytest.raises(spcrf.InputError, match="out of 100 or out of 255"):
        read(faint, None)
    assert read(faint, decide(read, [faint, percent])).certainty == 100
    for values in faint, faint // 90:
        assert read(values, decide(read, [values, byte])).certainty == 255


def test_one_odd_file_does_not_change_the_others():
    def read(scores, batch):
        return as_scores(scores, (4, 6), None, batch)

    clean = np.linspace(0, 1, 24).reshape(4, 6)
    for chances in clean, clean / 50:
        assert read(chances, decide(read, [9 * clean - 4, chances])).kind == "probabilities"


@pytest.mark.parametrize("value", [-1024, np.float16(-1024), -1024.0])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_frame_with_no_object(value, channels):
    assert not start(np.full((channels, 4, 6), value)).argmax(axis=0).any()


def test_masked_scores_are_void():
    image, labels = halves()
    scores = np.ma.masked_array(one_hot(labels, 2))
    scores[:, 0] = np.ma.masked
    np.testing.assert_array_equal(spcrf.refine(image, scores).labels, [[255] * 6, *labels[1:]])


def test_logarithms_that_are_no_logits_are_refused(rng):
    p = softmax(rng.normal(0, 5, (3, 4, 6)), axis=0)
    for scores, remedy in (-np.log(p), "negate"), (np.log(p[0]), "exponential"):
        with pytest.raises(spcrf.InputError, match=remedy):
            start(scores)


def test_a_label_map_resized_cubically_is_no_logit():
    with pytest.raises(OpenQuestion, match="class ids"):
        as_scores(zoom(np.pad([[3.0, 1]], 4), 4), (36, 40))


def test_small_logits_are_no_probabilities():
    assert as_scores(np.linspace(-0.04, 0.04, 24).reshape(4, 6), (4, 6)).kind == "logits"
