"""Faults that users of other tools have reported, each as its smallest input."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from spcrf_cli.datasets.masks import read_mask
from tests.cli.helpers import refine, refined, refusal, save, scene

pytestmark = pytest.mark.usefixtures("workdir")

RIGHT = np.tile(np.arange(6) >= 3, (4, 1))
GREY = RIGHT * np.uint8(255)
RGB = np.dstack([GREY] * 3)
FOREGROUND = np.where(RIGHT, 0.9, 0.1)
TWO_CLASSES = np.stack([1 - FOREGROUND, FOREGROUND])


def given(scores, image=RGB):
    save("images/a.npy", image)
    save("scores/a.npy", scores)


@pytest.mark.parametrize("axis", [0, -1])
def test_either_class_axis(axis):
    given(np.stack([1 - FOREGROUND, 0 * FOREGROUND, FOREGROUND], axis))
    assert_array_equal(refined(), 2 * RIGHT)


def test_an_open_class_axis_asks():
    given(np.full((4, 4, 4), 0.25), RGB[:, :4])
    assert "--class-axis" in refusal(status=2)
    for axis in "last", -1:
        assert "classes last" in refine("--class-axis", axis)


def test_swapped_height_and_width():
    given(TWO_CLASSES.transpose(0, 2, 1))
    assert all(word in refusal(status=2) for word in ("a.npy", "6 x 4", "4 x 6", "transpose"))


@pytest.mark.parametrize("shape", [(4, 6), (1, 4, 6), (4, 6, 1)])
def test_one_sigmoid_channel_is_two_classes(shape):
    given(FOREGROUND.reshape(shape))
    assert_array_equal(refined(), RIGHT)


def test_nan_is_counted_and_located():
    scores = TWO_CLASSES.copy()
    scores[1, 2, 3] = np.nan
    given(scores)
    assert all(word in refusal() for word in ("a.npy", "1 of", "NaN", "(2, 3)"))
    assert not Path("out/a.png").exists()


def test_logits_are_not_clipped_like_probabilities():
    given(np.float32([2, 5])[:, None, None] * np.ones((4, 6), np.float32))
    assert refined("--iterations", 0, "--probabilities", "p").all()
    assert_allclose(np.load("p/a.npy")[:, 0, 0], [0.047, 0.953], atol=1e-3)


def test_label_0_is_a_class():
    given(RIGHT.astype(int))
    assert_array_equal(refined("--scores-are", "labels"), RIGHT)


@pytest.mark.parametrize(
    "image",
    [
        GREY,
        GREY[..., None],
        RGB / 255,
        np.dstack([RGB, 255 + 0 * GREY]),
        np.dstack([FOREGROUND] * 8),
    ],
    ids=["grey", "one band", "floats", "RGBA", "multispectral"],
)
def test_images_of_any_type_and_band_count(image):
    given(TWO_CLASSES, image)
    assert_array_equal(refined(), RIGHT)


def test_a_binary_mask_is_visible_with_its_ids_intact():
    given(TWO_CLASSES)
    refine()
    mask = Image.open("out/a.png")
    assert_array_equal(mask, RIGHT)
    assert np.asarray(mask.convert("RGB"))[0, -1].max() >= 128


def test_a_volume_needs_scores_for_its_slices():
    back = np.broadcast_to(np.arange(7) >= 3, (5, 6, 7))
    given(np.stack([~back, back]) * 0.8 + 0.1, back * np.uint8(200))
    assert_array_equal(refined("--spacing", "2,1,1", name="a.tif"), back)
    assert "--spacing" in refusal(status=2)
    save("scores/a.npy", np.full((2, 5, 6), 0.5))
    assert "5 x 6 x 7" in refusal("--spacing", "2,1,1", status=2)


def test_scores_padded_to_a_square_are_never_stretched_silently():
    image, logits, truth = scene()
    given(np.pad(logits, ((0, 0), (0, 12), (0, 0)))[:, ::2, ::2], image)
    assert "--fit" in refusal(status=2)
    assert_array_equal(refined("--fit", "crop"), truth)


def test_an_undeclared_nodata_frame_changes_nothing_inside():
    image, logits, _ = scene()
    band = image[..., 1] * np.float32(0.0012)
    given(logits, band)
    plain = refined()
    given(np.pad(logits, ((0, 0), (2, 2), (2, 2))), np.pad(band, 2, constant_values=-9999))
    refine()
    assert_array_equal(read_mask(Path("out/a.png")), np.pad(plain, 2, constant_values=255))
