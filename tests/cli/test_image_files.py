"""Every kind of image file, through `refine`."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from spcrf_cli.datasets.images import open_image
from tests.cli.helpers import refined, refusal, run, save, scene

IMAGE, LOGITS, TRUTH = scene()
NARROW = IMAGE.astype(np.uint16) + 1024  # 16 bits, whose high byte never changes
BANDS = np.dstack([IMAGE, IMAGE, IMAGE[..., :2]]) * np.float32(0.0011)
GEO_TAGS = [
    (33550, "d", 3, (0.5, 0.5, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 500000.0, 4100000.0, 0.0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (34737, "s", 0, "WGS 84 / UTM zone 33N|"),
]


def picture(name, mode, **options):
    converted = Image.fromarray(IMAGE)
    converted = converted.quantize() if mode == "P" else converted.convert(mode)
    converted.save(f"images/{name}", **options)


def tiff(array, **options):
    tifffile.imwrite("images/a.tif", array, **{"photometric": "minisblack"} | options)


def oriented(path, pixels, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return save(path, pixels, exif=exif, quality=100, subsampling=0)


SAVERS = {
    "JPEG": lambda: picture("a.JPG", "RGB", quality=100, subsampling=0),
    "CMYK JPEG": lambda: picture("a.jpeg", "CMYK", quality=100),
    "BMP": lambda: picture("a.bmp", "RGB"),
    "WebP": lambda: picture("a.webp", "RGB", lossless=True),
    "grey": lambda: picture("a.png", "L"),
    "grey with alpha": lambda: picture("a.png", "LA"),
    "RGBA": lambda: picture("a.png", "RGBA"),
    "palette": lambda: picture("a.png", "P"),
    "16-bit grey": lambda: save("images/a.png", NARROW[..., 1]),
    "16-bit RGB": lambda: Path("images/a.png").write_bytes(imagecodecs.png_encode(NARROW)),
    "palette TIFF": lambda: picture("a.tif", "P"),
    "CMYK TIFF": lambda: picture("a.tif", "CMYK"),
    "JPEG in TIFF": lambda: picture("a.tif", "RGB", compression="jpeg", quality=100),
    "LZW TIFF": lambda: tiff(NARROW, photometric="rgb", compression="lzw"),
    "8 bands": lambda: tiff(BANDS, planarconfig="contig", compression="zstd"),
    "8 planes": lambda: tiff(np.moveaxis(BANDS, -1, 0), planarconfig="separate"),
    "8 pages": lambda: tiff(np.moveaxis(BANDS, -1, 0)),
    "npy": lambda: save("images/a.npy", IMAGE / 255),
    "npz, bands first": lambda: np.savez("images/a", np.moveaxis(IMAGE, -1, 0)),
}


@pytest.fixture(autouse=True)
def _scores(workdir):
    save("scores/a.npy", LOGITS)
    Path("images").mkdir()


@pytest.mark.parametrize("kind", SAVERS)
def test_formats_whole_and_cut_short(kind):
    SAVERS[kind]()
    assert_array_equal(refined(), TRUTH)
    run("segment", "images", "-o", "layer")
    assert_array_equal(refined("--segments", "layer"), TRUTH)

    (path,) = Path("images").iterdir()
    whole = path.read_bytes()
    for size in 0, 10, len(whole) // 2:
        path.write_bytes(whole[:size])
        line = refusal()
        assert line.startswith(f"Error: {path}: ")
        assert line.endswith("save or copy it again")


@pytest.mark.parametrize("kind", ["palette TIFF", "CMYK TIFF"])
def test_tiff_colours_are_pillows(kind):
    SAVERS[kind]()
    expected = Image.open("images/a.tif").convert("RGB")
    assert_array_equal(open_image(Path("images/a.tif")).pixels(upright=True), expected)


def test_a_fourth_band_is_data_and_bands_choose():
    tiff(np.dstack([np.full_like(IMAGE, 99), IMAGE[..., 1]]), photometric="rgb")
    assert_array_equal(refined(), TRUTH)
    assert (refined("--bands", "0,1,2") != TRUTH).any()
    assert (refined("--value-range", "250,255") != TRUTH).any()


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "byteorder": ">"}])
def test_georeferencing_reaches_the_mask(options):
    tiff(IMAGE, photometric="rgb", extratags=GEO_TAGS, **options)
    assert_array_equal(refined(name="a.tif"), TRUTH)
    with tifffile.TiffFile("out/a.tif") as mask, tifffile.TiffFile("images/a.tif") as image:
        assert image.geotiff_metadata.items() <= mask.geotiff_metadata.items()
        assert mask.geotiff_metadata["ModelTiepoint"][3] == 500000


@pytest.mark.parametrize("declared", [True, False])
def test_nodata_comes_out_void(declared):
    frame = ((3, 3), (2, 2))
    save("scores/a.npy", np.pad(LOGITS, ((0, 0), *frame)))
    framed = np.pad(IMAGE, (*frame, (0, 0)))
    tiff(framed, photometric="rgb", extratags=[(42113, "s", 0, "0")] * declared)
    options = () if declared else ("--nodata", 0)
    assert_array_equal(refined(*options), np.pad(TRUTH, frame, constant_values=255))


@pytest.mark.parametrize("extension", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_are_pillows(orientation, extension):
    path = oriented(f"a{extension}", IMAGE, orientation)
    assert_array_equal(open_image(path).pixels(True), ImageOps.exif_transpose(Image.open(path)))
    assert_array_equal(open_image(path).pixels(False), Image.open(path))


def test_the_shapes_show_how_the_network_saw_a_turned_image():
    oriented("images/a.jpg", IMAGE, 6)
    assert_array_equal(refined(), TRUTH)
    save("scores/a.npy", np.rot90(LOGITS, -1, (1, 2)))
    assert_array_equal(refined(), np.rot90(TRUTH, -1))
    save("scores/a.npy", np.zeros((3, 30, 30)) + LOGITS[:, :1, :1])
    assert "--exif" in refusal("--fit", "stretch", status=2)


def test_an_upside_down_image_is_not_guessed_at():
    oriented("images/a.jpg", np.rot90(IMAGE, 2), 3)
    assert all(word in refusal(status=2) for word in ("a.jpg", "orientation 3", "--exif apply"))
    assert_array_equal(refined("--exif", "apply"), TRUTH)


def test_layers_turn_with_their_image():
    oriented("images/a.png", IMAGE, 3)
    run("segment", "images", "-o", "upright")
    run("segment", "images", "-o", "stored", "--exif", "ignore")
    options = "--model", "sp-crf", "--exif", "ignore", "--segments"
    assert_array_equal(refined(*options, "stored"), TRUTH)
    assert "spcrf segment --exif ignore" in refusal(*options, "upright")
    save("scores/a.npy", LOGITS[:, ::-1, ::-1])
    for layer in "upright", "stored":
        turned = refined("--model", "sp-crf", "--exif", "apply", "--segments", layer)
        assert_array_equal(turned, TRUTH[::-1, ::-1])


def chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
@pytest.mark.parametrize("missing", [1, 276])
def test_a_png_whose_pixels_end_early(mode, missing):
    picture("a.png", mode)
    png = Path("images/a.png").read_bytes()
    header = chunk(b"IHDR", struct.pack(">II", 36, 24 + missing) + png[24:29])
    Path("images/a.png").write_bytes(png[:8] + header + png[33:])
    assert "cut short" in run("segment", "images", "-o", "out", status=1)


def test_an_orientation_after_a_pngs_pixels():
    exif = Image.Exif()
    exif[274] = 3
    png = (path := save("a.png", IMAGE)).read_bytes()
    path.write_bytes(png[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + png[-12:])
    assert_array_equal(open_image(path).pixels(upright=True), IMAGE[::-1, ::-1])


@pytest.mark.parametrize("largest", [4095, 65535])
def test_a_ppm_keeps_all_its_bits(largest):
    Path("a.ppm").write_bytes(b"P6 36 24 %d\n" % largest + NARROW.astype(">u2").tobytes())
    assert_array_equal(open_image(Path("a.ppm")).pixels(upright=True), NARROW)


def test_a_huge_image_is_refused_from_its_header():
    png = bytearray(save("images/a.png", IMAGE).read_bytes())
    png[16:24] = struct.pack(">II", 60_000, 40_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("images/a.png").write_bytes(png)
    assert "a.png: 40000 x 60000 is past the limit" in refusal()
    assert "past the limit" in run("segment", "images", "-o", "out", status=1)
