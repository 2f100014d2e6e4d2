import numpy as np
import pytest
from scipy.special import expit

import spcrf
from tests.scenes import halves, one_hot

IMAGE, RIGHT = halves((8, 12))
MAP = np.float32(0.02 + 0.98 * RIGHT)


def start(maps, **options):
    return spcrf.refine(IMAGE, maps, model="densecrf", iterations=0, **options).probabilities


@pytest.mark.parametrize(
    "maps",
    [
        {14: MAP},
        {14: MAP, 3: 0 * MAP},
        {"keys": np.array([14]), "cam": MAP[None, ::4, ::3], "high_res": MAP[None]},
        {"keys": np.array([14]), "cam": MAP[None, ::2, ::2]},
    ],
)
def test_a_key_is_one_less_than_its_label(maps):
    result = spcrf.refine(IMAGE, maps)
    np.testing.assert_array_equal(result.labels, 15 * RIGHT)
    np.testing.assert_array_equal(result.probabilities.argmax(axis=0), result.labels)


def test_key_zero_is_a_class_unless_the_maps_sum_to_one():
    np.testing.assert_array_equal(spcrf.refine(IMAGE, {0: MAP}).labels, RIGHT)
    after_a_crf = dict(zip((0, 7), one_hot(RIGHT, 2), strict=True))
    np.testing.assert_array_equal(spcrf.refine(IMAGE, after_a_crf).labels, 7 * RIGHT)


def test_the_background_rules():
    half = {0: np.full(RIGHT.shape, 0.5)}
    assert start(half)[0, 0, 0] == pytest.approx(0.15 / 0.65, abs=1e-4)
    assert start(half, background=0.3)[0, 0, 0] == pytest.approx(0.3 / 0.8, abs=1e-4)
    assert start(half, background_power=4)[0, 0, 0] == pytest.approx(1 / 9, abs=1e-4)


def test_a_background_rule_makes_an_array_into_activation_maps():
    np.testing.assert_array_equal(
        start(np.stack([0 * MAP, MAP]), background=0.5), start({0: 0 * MAP, 1: MAP}, background=0.5)
    )


@pytest.mark.parametrize("maps", [{}, {0: np.ones(RIGHT.shape)}])
def test_an_image_with_no_object_is_background(maps):
    assert not spcrf.refine(IMAGE, maps).labels.any()


def test_class_count_gives_every_image_the_same_planes():
    probabilities = start({2: MAP}, class_count=21)
    assert probabilities.shape == (21, 8, 12)
    assert np.flatnonzero(probabilities.any(axis=(1, 2))).tolist() == [0, 3]


def test_tensors_inside(extra):
    torch = extra("torch")
    maps = {"keys": torch.tensor([1]), "cam": torch.from_numpy(MAP[None])}
    np.testing.assert_array_equal(spcrf.refine(IMAGE, maps).labels, 2 * RIGHT)


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        ({0: 9 * MAP}, "peak at 1"),
        ({0: MAP, 1: MAP[:4]}, "one size"),
        ({"keys": [1, 2], "cam": MAP[None]}, "one for each"),
        ({"keys": [1, 1], "cam": np.stack([MAP, MAP])}, "one for each"),
        ({1: np.where(RIGHT, np.nan, 0)}, "NaN"),
        ({10**6: MAP}, "limit"),
    ],
)
def test_bad_maps(maps, message):
    with pytest.raises(spcrf.InputError, match=message):
        start(maps)


OBJECTS = np.zeros((24, 36), np.uint8)
OBJECTS[4:20, 3:14], OBJECTS[4:20, 20:32] = 1, 2
MASKS = np.stack([OBJECTS == 1, OBJECTS == 2])
OBJECT_LOGITS = np.where(MASKS, 8.5, -9.5)


@pytest.mark.parametrize(
    ("maps", "options"),
    [
        (OBJECT_LOGITS[:, None], {"background": 0.5}),
        (OBJECT_LOGITS, {"background": 0.5, "scores_are": "logits"}),
        (expit(OBJECT_LOGITS / 3), {"scores_are": "sigmoids"}),
        (np.uint8(255 * expit(OBJECT_LOGITS / 3)), {"background": 0.5}),
        (MASKS, {"background": 0.5}),
        (MASKS, {"scores_are": "sigmoids"}),
    ],
)
def test_a_map_for_each_object(maps, options):
    np.testing.assert_array_equal(spcrf.refine(100 * OBJECTS, maps, **options).labels, OBJECTS)


@pytest.mark.parametrize("stated", [None, "logits"])
@pytest.mark.parametrize("maps", [OBJECT_LOGITS, MASKS])
def test_maps_with_no_background_are_never_read_as_a_softmax(maps, stated):
    with pytest.raises(spcrf.InputError, match=r"background=0\.5"):
        spcrf.refine(100 * OBJECTS, maps, scores_are=stated)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("squash", "options"),
    [
        (expit, {"scores_are": "sigmoids"}),
        (expit, {"background": 0.5}),
        (np.array, {"background": 0.5}),
    ],
)
def test_an_inner_region_wins_over_those_around_it(squash, options, order):
    radius = np.hypot(*(np.indices((40, 40)) - 19.6))
    logits = np.stack([2 * (edge - radius) for edge in (15, 10, 5)])
    depth = (logits > 0).sum(axis=0)
    labels = spcrf.refine(np.uint8(80 * depth), squash(logits[::order]), **options).labels
    np.testing.assert_array_equal(labels, depth if order == 1 else -depth % 4)
