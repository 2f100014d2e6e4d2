"""Alpha, mask bands and fill values are never a band or a class, wherever a file has them."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import spcrf
from spcrf import InputError
from spcrf_cli.datasets.features import FeatureOptions, read_features
from spcrf_cli.datasets.images import ImageOptions, open_image
from spcrf_cli.datasets.masks import read_mask
from tests.cli import helpers
from tests.cli.helpers import run, save, scene
from tests.cli.savers import geotiff

IMAGE, LOGITS, TRUTH = scene()
HOLE = np.zeros(TRUTH.shape, bool)
HOLE[16:, :8] = True
ALPHA = np.uint8(255) * ~HOLE
RGBA = np.dstack([np.where(HOLE[..., None], np.uint8(7), IMAGE), ALPHA])
OBJECT = np.uint8(255) * (TRUTH > 0)
ROUGH = LOGITS.argmax(0).astype(np.uint8)
COLORS = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]], np.uint8)
CLASSES = "ground 0 0 0\nroof 255 0 0\nwater 0 0 255\n"

pytestmark = pytest.mark.usefixtures("workdir")


def refined(*options, **more):
    return helpers.refined("--model", "balanced", *options, **more)


def flat(*color):
    return np.full((*TRUTH.shape, len(color)), color, np.uint8)


def save_palette(path, indices, palette, **options):
    Path(path).parent.mkdir(exist_ok=True)
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.uint8(palette).tobytes())
    picture.save(path, **options)


def save_16_bits(path, values):
    Path(path).write_bytes(imagecodecs.png_encode(values * np.uint16(257)))


def save_indexed(path):
    palette, indices = np.unique(RGBA.reshape(-1, 4), axis=0, return_inverse=True)
    alpha = palette[:, 3].tobytes()
    save_palette(path, indices.reshape(HOLE.shape), palette[:, :3], transparency=alpha)


def save_with_mask_file(path):
    import rasterio

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), geotiff(path, IMAGE.T.swapaxes(1, 2)) as file:
        file.write_mask(~HOLE)
    assert Path(f"{path}.msk").exists()


IMAGES = {
    "RGBA.png": lambda path: save(path, RGBA),
    "RGBA.webp": lambda path: save(path, RGBA, lossless=True),
    "RGBA.tif": lambda path: save(path, RGBA),
    "RGBA.npy": lambda path: save(path, RGBA),
    "16 bits.png": lambda path: save_16_bits(path, RGBA),
    "colour key.png": lambda path: save(path, RGBA[..., :3], transparency=(7, 7, 7)),
    "palette.png": save_indexed,
    "GDAL.tif": lambda path: geotiff(path, np.moveaxis(RGBA, -1, 0)).close(),
    "mask file.tif": save_with_mask_file,
    "fill value.npy": lambda path: save(path, np.where(HOLE[..., None], -9999.0, IMAGE)),
    "NaN.npy": lambda path: save(path, np.where(HOLE[..., None], np.nan, IMAGE)),
}


@pytest.mark.parametrize("name", IMAGES)
def test_every_command_sees_the_same_data(name):
    Path("images").mkdir()
    IMAGES[name](path := Path("images", name))
    colors = open_image(path).colors(ImageOptions(), upright=True)
    assert_array_equal(colors.valid, ~HOLE)
    assert_array_equal(colors.values[~HOLE], IMAGE[~HOLE])

    features = read_features(open_image(path), FeatureOptions(), size=TRUTH.shape)
    assert_array_equal(features.mask, [HOLE] * 3)
    assert_array_equal(
        features.data[:, ~HOLE].T, IMAGE[~HOLE].astype(int) * (257 if "16" in name else 1)
    )

    save(f"scores/{path.stem}.npy", LOGITS)
    save(f"truth/{path.stem}.png", OBJECT)
    helpers.refine("--model", "balanced", "--mask-format", "palette")
    assert_array_equal(read_mask(Path(f"out/{path.stem}.png")), np.where(HOLE, 255, TRUTH))
    run("grid", "train", "images", "--truth", "truth", "-o", "model.toml", "--passes", 5)
    run("grid", "predict", "images", "--params", "model.toml", "-o", "grid")
    (mask,) = Path("grid").glob(f"{path.stem}.*")
    assert_array_equal(read_mask(mask), np.where(HOLE, 255, TRUTH > 0))


@pytest.mark.parametrize("bands", [1, 3, 5])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_a_tiffs_alpha_after_any_number_of_bands(bands, planar):
    data = np.dstack([IMAGE, IMAGE])[..., :bands].astype(np.int16)
    stored = np.dstack([data, np.int16(32767) * ~HOLE])
    extras = ["unspecified"] * (bands - 1) + ["unassalpha"]
    options = {"photometric": "minisblack", "planarconfig": planar, "extrasamples": extras}
    tifffile.imwrite(
        "a.tif", stored if planar == "contig" else np.moveaxis(stored, -1, 0), **options
    )
    colors = open_image(Path("a.tif")).colors(ImageOptions(), upright=True)
    assert_array_equal(colors.valid, ~HOLE)
    assert_array_equal(colors.values[~HOLE], data[~HOLE])


def test_a_pngs_alpha_is_no_colour_unless_it_is_asked_for():
    shaded = np.dstack([IMAGE, IMAGE[..., 0]])
    image = open_image(save("a.png", shaded))
    assert_array_equal(image.colors(ImageOptions(), True).values, IMAGE)
    assert_array_equal(image.colors(ImageOptions(bands=(0, 1, 2, 3)), True).values, shaded)


def photograph():
    return np.random.default_rng(0).integers(0, 256, IMAGE.shape, np.uint8)


BINARY_MASKS = {
    "black.png": lambda path: save(path, np.dstack([flat(0, 0, 0), OBJECT])),
    "white.png": lambda path: save(path, np.dstack([flat(255, 255, 255), OBJECT])),
    "grey.png": lambda path: save(path, np.dstack([flat(0), OBJECT])),
    "white on nothing.png": lambda path: save(path, np.dstack([OBJECT] * 4)),
    "translucent paint.png": lambda path: save(
        path, (OBJECT > 0)[..., None] * flat(30, 144, 255, 153)
    ),
    "cut-out.png": lambda path: save(path, np.dstack([photograph(), OBJECT])),
    "16 bits.png": lambda path: save_16_bits(path, np.dstack([flat(0, 0, 0), OBJECT])),
    "optimised.png": lambda path: save_palette(path, OBJECT == 0, [0] * 6, transparency=b"\xff\0"),
    "JPEG.jpg": lambda path: save(path, OBJECT),
    "colour JPEG.jpg": lambda path: save(path, np.dstack([OBJECT] * 3)),
    "lossy.webp": lambda path: save(path, OBJECT),
}


@pytest.mark.parametrize("name", BINARY_MASKS)
def test_a_mask_outside_the_grey_values(name):
    Path("scores").mkdir()
    BINARY_MASKS[name](path := Path("scores", name))
    assert_array_equal(read_mask(path), OBJECT)
    save(f"images/{path.stem}.png", IMAGE)
    assert_array_equal(refined("--scores-are", "labels", name=f"{path.stem}.png"), TRUTH > 0)


def test_a_tiff_with_its_mask_in_alpha():
    assert_array_equal(read_mask(save("a.tif", np.dstack([flat(0, 0, 0), OBJECT]))), OBJECT)


def test_a_matte_in_alpha_is_a_probability():
    save("images/a.png", IMAGE)
    save("scores/a.png", np.dstack([flat(0, 0, 0), np.uint8(70 + 110 * (ROUGH > 0))]))
    assert_array_equal(refined("--scores-are", "probabilities"), TRUTH > 0)


VOID_MASKS = {
    "grey.png": lambda path: save(path, np.dstack([TRUTH, ALPHA])),
    "RGBA.png": lambda path: save(path, np.dstack([TRUTH] * 3 + [ALPHA])),
    "colours.png": lambda path: save(path, np.dstack([COLORS[TRUTH], ALPHA])),
    "key.png": lambda path: save(path, np.where(HOLE, np.uint8(9), TRUTH), transparency=9),
    "palette.png": lambda path: save_palette(
        path, np.where(HOLE, 3, TRUTH), np.arange(12), transparency=3
    ),
    "warped.tif": lambda path: geotiff(path, np.array([TRUTH, ALPHA]), alpha="yes").close(),
}


@pytest.mark.parametrize("name", VOID_MASKS)
def test_transparent_pixels_among_classes_are_unlabelled(name):
    VOID_MASKS[name](name)
    assert_array_equal(read_mask(Path(name), COLORS), np.where(HOLE, -1, TRUTH.astype(int)))


@pytest.mark.parametrize("levels", [TRUTH, OBJECT])
def test_a_label_maps_transparent_pixels_stay_void_unless_they_are_unknown(levels):
    save("images/a.png", IMAGE)
    save("scores/a.png", np.dstack([levels, ALPHA]))
    classes = np.where(levels == 255, 1, levels)
    assert_array_equal(refined("--scores-are", "labels"), np.where(HOLE, 255, classes))
    if levels is TRUTH:
        assert_array_equal(refined("--unknown", 255), TRUTH)


def test_black_and_white_truth_with_void_is_two_classes():
    for name, hole in ("a", HOLE), ("b", np.ones_like(HOLE)):
        with geotiff(f"truth/{name}.tif", OBJECT[None]) as file:
            file.write_mask(~hole)
        save(f"masks/{name}.png", np.uint8((TRUTH == 1) | HOLE))
    truths = [read_mask(Path(f"truth/{name}.tif")) for name in "ab"]
    masks = [read_mask(Path(f"masks/{name}.png")) for name in "ab"]
    right = 100 * np.mean(TRUTH[~HOLE] != 2)
    assert spcrf.evaluate(masks, truths).global_accuracy == pytest.approx(right)
    masked = np.ma.masked_array(OBJECT, HOLE)
    assert spcrf.evaluate(masks[0], masked).global_accuracy == pytest.approx(right)


LAYERS = {
    "ids.png": lambda path: save(path, np.dstack([TRUTH, OBJECT])),
    "colours.png": lambda path: save(path, np.dstack([COLORS[TRUTH] | ~OBJECT[..., None], OBJECT])),
    "palette.png": lambda path: save_palette(path, TRUTH, COLORS, transparency=0),
    "red band.png": lambda path: save(path, np.dstack([TRUTH, flat(0, 0, 255)])),
    "alpha left at zero.png": lambda path: save(path, np.dstack([TRUTH] * 3 + [flat(0)])),
    "planes.tif": lambda path: geotiff(
        path, COLORS[TRUTH].transpose(2, 0, 1), interleave="band"
    ).close(),
    "few levels.pgm": lambda path: Path(path).write_bytes(b"P5 36 24 2\n" + TRUTH.tobytes()),
    "text.pgm": lambda path: np.savetxt(path, TRUTH, "%d", header="P2 36 24 2", comments=""),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_transparent_background_is_class_0_and_other_ways_to_keep_ids(name):
    LAYERS[name](name)
    assert_array_equal(read_mask(Path(name), COLORS), TRUTH)


@pytest.mark.parametrize("levels", [COLORS, [0, 40, 255], [0, 220, 255], [0, 1, 2]])
def test_a_jpeg_of_three_classes_is_no_mask(levels):
    with pytest.raises(InputError, match="JPEG"):
        read_mask(save("a.jpg", np.uint8(levels)[TRUTH]))


@pytest.mark.parametrize("name", ["a.gif", "a.png"])
def test_grey_ids_that_an_optimiser_has_put_in_a_palette(name):
    ids = np.uint8([0, 15, 255])[TRUTH]
    picture = Image.fromarray(2 - TRUTH)
    picture.putpalette(np.uint8([255, 15, 0]).repeat(3).tobytes())
    picture.save(name)
    assert_array_equal(read_mask(Path(name)), ids)


def test_a_rough_jpeg_of_thin_lines():
    lines = np.uint8(255) * (np.hypot(*np.ogrid[:90, :120]) % 12 < 3)
    assert np.mean(read_mask(save("a.jpg", lines, quality=30)) == lines) > 0.99


@pytest.mark.parametrize("spelling", ["0,255,0", "#00ff00"])
def test_unknown_is_named_by_colour_and_classes_follow_theirs(spelling):
    scribbles = np.full_like(TRUTH, 3)
    scribbles[4::8] = TRUTH[4::8]
    colors = np.vstack([COLORS, np.uint8([0, 255, 0])])
    for name, order in ("a", [0, 1, 2, 3]), ("b", [3, 2, 0, 1]):
        save_palette(f"scores/{name}.png", np.argsort(order)[scribbles], colors[order])
    save("scores/c.png", colors[scribbles])
    for name in "abc":
        save(f"images/{name}.png", IMAGE)
    Path("classes.txt").write_text(CLASSES)
    options = "--unknown", spelling, "--classes", "classes.txt", "--confidence", 0.9
    for name in "abc":
        assert_array_equal(refined(*options, name=f"{name}.png"), TRUTH)


def test_a_value_range_for_each_band():
    save("images/a.npy", IMAGE * np.array([1, 10, 100]))
    run("segment", "images", "-o", "once", "--value-range", "0,255,0,2550,0,25500")
    run("segment", "images", "-o", "each", *(f"--value-range=0,{255 * 10**n}" for n in range(3)))
    assert helpers.contents("each") == helpers.contents("once")
    assert "3 bands" in run("segment", "images", "-o", "two", *["--value-range=0,9"] * 2, status=1)
