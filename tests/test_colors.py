from functools import partial

import numpy as np
import pytest
from PIL import Image

import spcrf
from spcrf._shared.colors import as_colors
from tests.scenes import blobs

IMAGE, LOGITS, TRUTH = blobs()


def values(image, **options):
    return as_colors(image, **options).values.astype(int)


@pytest.mark.parametrize(
    "stored",
    [
        IMAGE.astype(np.float64),
        IMAGE.astype(np.int64),
        IMAGE / 255,
        (IMAGE / 255).astype(np.float16),
        IMAGE.astype(np.uint16) * 257,
        np.dstack([IMAGE, np.full(TRUTH.shape, 255, np.uint8)]),
        np.dstack([IMAGE / 255, np.ones(TRUTH.shape)]),
        np.moveaxis(IMAGE / 255, -1, 0)[None],
        np.asfortranarray(IMAGE),
        Image.fromarray(IMAGE).convert("RGBA"),
    ],
)
def test_8_bit_values_stay_however_they_are_stored(stored):
    np.testing.assert_array_equal(values(stored), IMAGE)


def test_a_dim_8_bit_image_stays_dim():
    np.testing.assert_array_equal(values((IMAGE // 20) / 255), IMAGE // 20)


@pytest.mark.parametrize("unit", [1, 255])
def test_a_resized_float_picture_keeps_its_units(unit, rng):
    resized = IMAGE + rng.uniform(-0.4, 0.4, IMAGE.shape)
    resized[0, 0], resized[0, 1] = -9, 270
    np.testing.assert_array_equal(values(resized / unit)[1:], IMAGE[1:])


def test_palette_pictures_give_their_colours():
    picture = Image.fromarray(IMAGE).quantize(16)
    np.testing.assert_array_equal(values(picture), picture.convert("RGB"))


@pytest.mark.parametrize(("gain", "offset"), [(3, 20_000), (16, 0), (1e-4, 0), (0.017, -2)])
def test_other_units_are_stretched_alike(gain, offset):
    stored = IMAGE * np.float64(gain) + offset
    found = values(stored.astype(np.uint16) if gain > 1 else stored)
    low, high = np.percentile(IMAGE, (0.5, 99.5), axis=(0, 1))
    expected = np.clip((IMAGE - low) * 255 / (high - low).max(), 0, 255)
    assert np.abs(found - expected).max() < 0.51


def test_a_hot_pixel_does_not_flatten_the_image():
    narrow = IMAGE.astype(np.uint16) + 1000
    hot = narrow.copy()
    hot[0, 0] = 65535
    assert np.abs(values(hot) - values(narrow))[1:].max() <= 1


def test_a_band_in_small_units_still_counts():
    stack = np.dstack([IMAGE[..., 0] * 40.0, TRUTH / 10, np.full(TRUTH.shape, 7.5)])
    assert np.ptp(values(stack), axis=(0, 1)).tolist() == [255, 255, 0]


def test_flat_images_and_small_objects():
    image = np.full((30, 40), 1000.5)
    assert not values(image).any()
    image[3, 4] = 1001
    assert values(image)[3, 4] == 255


def test_value_range_and_bands():
    np.testing.assert_array_equal(values(IMAGE * 16.0, value_range=(0, 255 * 16)), IMAGE)
    ranges = [(0, 255), (-255, 255)]
    stack = np.dstack([IMAGE[..., 0], IMAGE[..., 1], 2.0 * IMAGE[..., 2] - 255])
    np.testing.assert_array_equal(values(stack, bands=[0, 2], value_range=ranges), IMAGE[..., ::2])


def test_a_fourth_band_is_data_unless_it_is_alpha():
    image = np.dstack([np.full_like(IMAGE, 90), 255 - 100 * TRUTH.astype(np.uint8)])
    with_band = spcrf.refine(image, LOGITS).labels
    without = spcrf.refine(image, LOGITS, bands=[0, 1, 2]).labels
    assert np.mean(with_band != TRUTH) < np.mean(without != TRUTH) / 3


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray, lambda rgba: rgba / 255])
def test_a_transparent_pixel_is_void_and_the_rest_is_rgb(form):
    alpha = np.full(TRUTH.shape, 255, np.uint8)
    alpha[3, 4:6] = 0, 128
    colors = as_colors(form(np.dstack([IMAGE, alpha])))
    np.testing.assert_array_equal(colors.valid, alpha > 0)
    np.testing.assert_array_equal(colors.values[alpha > 0], IMAGE[alpha > 0])


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((30, 64, 64), (64, 64)),
        ((64, 64, 30), (64, 64)),
        ((45, 45, 200), (45, 45)),
        ((3, 200, 50), (200, 50)),
        ((200, 8, 50), (200, 8)),
    ],
)
def test_the_shape_shows_the_bands(shape, size):
    assert as_colors(np.zeros(shape, np.uint8)).shape == size


@pytest.mark.parametrize("mode", ["LA", "RGB", "RGBA"])
def test_a_pillow_masks_bands_are_no_classes(mode):
    grey = Image.fromarray(np.uint8(255) * (TRUTH > 0))
    picture = grey.convert(mode)
    labels = spcrf.refine(IMAGE, picture, model="balanced").labels
    np.testing.assert_array_equal(labels, spcrf.refine(IMAGE, grey, model="balanced").labels)
    assert spcrf.evaluate(picture, grey).mean_iou == 100
    picture.putalpha(grey)
    for call in partial(spcrf.refine, IMAGE), partial(spcrf.evaluate, grey):
        with pytest.raises(spcrf.InputError, match="getchannel"):
            call(picture)


def test_an_indicator_band_is_no_alpha():
    colors = as_colors(np.dstack([IMAGE, TRUTH == 1]))
    assert (colors.valid, colors.values.shape[-1]) == (None, 4)


@pytest.mark.parametrize(
    ("unit", "depth", "dtype"),
    [(1, 1500, "u2"), (1, 1500, "f4"), (255, 1500, "f4"), (1, 1.5, "f4")],
)
def test_colour_and_depth_each_keep_their_contrast(unit, depth, dtype):
    found = values(np.dstack([IMAGE / unit, depth * (1 + TRUTH)]).astype(dtype))
    np.testing.assert_array_equal(found[..., :3], IMAGE)
    assert np.ptp(found[..., 3]) == 255


def test_grey_is_about_three_copies_of_it():
    grey = IMAGE[..., 0]
    one, axis, three = (
        spcrf.refine(image, LOGITS).labels
        for image in (grey, grey[..., None], np.dstack([grey] * 3))
    )
    np.testing.assert_array_equal(one, axis)
    assert np.mean(one == three) > 0.99


@pytest.mark.parametrize("bands", [2, 8, 13, 40])
def test_the_last_of_many_bands_is_used(bands, rng):
    image = rng.normal(1000, 2, (*TRUTH.shape, bands)).astype(np.float32)
    image[..., -1] += 500 * TRUTH
    assert np.mean(spcrf.refine(image, LOGITS).labels == TRUTH) > 0.99


@pytest.mark.parametrize("fill", [-9999, np.nan, np.finfo(np.float32).min, -3.4e38, 9.97e36])
@pytest.mark.parametrize("model", ["balanced", "dense-potts"])
def test_a_nodata_frame_changes_nothing_inside(fill, model):
    band = np.float32(IMAGE[..., 0] / 850)
    frame = (3, 5), (7, 2)
    scores = np.pad(LOGITS, ((0, 0), *frame), constant_values=np.nan)
    result = spcrf.refine(np.pad(band, frame, constant_values=fill), scores, model=model)
    inside = spcrf.refine(band, LOGITS, model=model)
    np.testing.assert_array_equal(result.labels, np.pad(inside.labels, frame, constant_values=255))
    np.testing.assert_array_equal(result.valid, result.labels != 255)
    expected = np.pad(inside.probabilities, ((0, 0), *frame))
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-4)


def test_scores_in_a_nodata_hole_reach_no_other_pixel():
    image = np.ma.masked_array(IMAGE, np.zeros(IMAGE.shape, bool))
    image[10:20, 10:30] = np.ma.masked
    loud = LOGITS.copy()
    loud[0, 10:20, 10:30] = 50
    first, second = spcrf.refine(image, LOGITS), spcrf.refine(image, loud)
    np.testing.assert_array_equal(first.labels, second.labels)
    assert (first.labels[10:20, 10:30] == 255).all()


def test_a_named_nodata_value_must_fill_every_band():
    image = IMAGE.copy()
    image[0, 0], image[0, 1] = 0, (255, 0, 0)
    assert np.argwhere(~as_colors(image, nodata=0).valid).tolist() == [[0, 0]]


@pytest.mark.parametrize("bands", [1, 12])
def test_an_image_without_data_is_void(bands):
    result = spcrf.refine(np.full((*TRUTH.shape, bands), np.nan), LOGITS)
    assert (result.labels == 255).all()
    assert not result.probabilities.any()


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE, {"bands": [3]}, "0 to 2"),
        (IMAGE, {"value_range": (5, 5)}, "value_range="),
        (np.zeros((8, 200, 50)), {}, "first or last"),
        (IMAGE[:0], {}, "not empty"),
        (np.zeros((5, 6, 7, 2)), {}, "spacing="),
        (IMAGE.astype(complex), {}, "real numbers"),
        ("photo.jpg", {}, "not str"),
        (np.broadcast_to(np.uint8(0), (40_000, 40_000)), {}, "limit of 1,073,741,824"),
    ],
)
def test_unusable_images_are_explained(image, options, message):
    with pytest.raises(spcrf.InputError, match=message):
        as_colors(image, **options)
