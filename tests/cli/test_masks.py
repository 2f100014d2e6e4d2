import numpy as np
import pytest
import tifffile
from PIL import Image

from spcrf import InputError
from spcrf_cli.datasets.masks import mask_file, read_mask
from spcrf_cli.formats.palette import PALETTE
from spcrf_cli.report.pictures import overlay

IDS = np.array([[0, 1, 2], [2, 1, 0]], np.uint8).repeat(2, axis=0).repeat(2, axis=1)
COLORS = np.array([[10, 20, 30], [128, 128, 128], [200, 0, 0]], np.uint8)


def palette_picture(indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    return picture


def save_slices(path, volume):
    for plane in volume:
        tifffile.imwrite(path, plane, append=True)


SAVERS = {
    "grey.png": lambda path: Image.fromarray(IDS).save(path),
    "grey.BMP": lambda path: Image.fromarray(IDS).save(path),
    "alpha.png": lambda path: Image.fromarray(IDS).convert("LA").save(path),
    "thrice.png": lambda path: Image.fromarray(IDS).convert("RGB").save(path),
    "wide.png": lambda path: Image.fromarray(IDS.astype(np.uint16)).save(path),
    "palette.png": lambda path: palette_picture(IDS, PALETTE).save(path),
    "palette.tif": lambda path: palette_picture(IDS, PALETTE).save(path),
    "lzw.tif": lambda path: tifffile.imwrite(path, IDS.astype(">i4"), compression="lzw"),
    "floats.npy": lambda path: np.save(path, IDS[None].astype(np.float32)),
    "channel.npz": lambda path: np.savez(path, mask=IDS[..., None].astype(np.int64)),
}
COLOR_SAVERS = {
    "rgb.bmp": lambda path: Image.fromarray(COLORS[IDS]).save(path),
    "rgba.png": lambda path: Image.fromarray(COLORS[IDS]).convert("RGBA").save(path),
    "rgb.tif": lambda path: tifffile.imwrite(path, COLORS[IDS], photometric="rgb"),
    "reordered.png": lambda path: palette_picture(2 - IDS, COLORS[::-1]).save(path),
}


@pytest.mark.parametrize("colors", [None, COLORS])
@pytest.mark.parametrize("name", SAVERS)
def test_every_way_of_saving_ids_gives_them_back(tmp_path, name, colors):
    SAVERS[name](tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name, colors), IDS)


@pytest.mark.parametrize("name", COLOR_SAVERS)
def test_colours_become_ids(tmp_path, name):
    COLOR_SAVERS[name](tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name, COLORS), IDS)


def test_other_colours_are_unlabelled_and_no_colours_is_refused(tmp_path):
    Image.fromarray(COLORS[IDS]).save(path := tmp_path / "a.png")
    assert np.array_equal(read_mask(path, COLORS[:2]) == -1, IDS == 2)
    with pytest.raises(InputError, match=r"a\.png.*classes="):
        read_mask(path)


@pytest.mark.parametrize(
    "save", [save_slices, lambda p, v: p.write_bytes(mask_file(v, 9, "tiff")[0])]
)
def test_volumes(tmp_path, save):
    volume = np.array([IDS, IDS + 1, IDS + 2])
    save(tmp_path / "a.tif", volume)
    assert np.array_equal(read_mask(tmp_path / "a.tif"), volume)


@pytest.mark.parametrize("name", ["grey.png", "lzw.tif"])
def test_a_mask_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("spcrf._shared.limits.MAX_PIXELS", IDS.size - 1)
    SAVERS[name](tmp_path / name)
    with pytest.raises(InputError, match="limit"):
        read_mask(tmp_path / name)


def test_a_jpeg_serves_only_for_black_and_white(tmp_path):
    disc = (np.hypot(*np.ogrid[-20:20, -25:25]) < 15).astype(np.uint8)
    Image.fromarray(disc * 255).save(path := tmp_path / "a.jpg")
    assert np.array_equal(read_mask(path), disc * 255)
    Image.fromarray(disc * 7).save(path)
    with pytest.raises(InputError, match="JPEG"):
        read_mask(path)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("length", [0, 45])
def test_a_damaged_file_is_named(tmp_path, name, length):
    SAVERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{name}.*again"):
        read_mask(path)


@pytest.mark.parametrize("mask_format", ["palette", "grey", "tiff"])
@pytest.mark.parametrize(("classes", "void"), [(3, 255), (255, 255), (256, 65535), (1000, 65535)])
def test_written_ids_and_void_survive(tmp_path, mask_format, classes, void):
    labels = np.where(IDS == 2, classes - 1, IDS.astype(int))
    path = tmp_path / ("a.tif" if mask_format == "tiff" else "a.png")
    path.write_bytes(mask_file(labels, classes, mask_format, valid=IDS != 1)[0])
    stored = tifffile.imread(path) if mask_format == "tiff" else Image.open(path)
    assert np.array_equal(stored, np.where(IDS == 1, void, labels))


@pytest.mark.parametrize("nodata", [-9999.0, np.nan, 65535.0])
def test_a_geotiffs_nodata_is_unlabelled(tmp_path, nodata):
    tags = [(42113, "s", 0, str(nodata), True)]
    tifffile.imwrite(path := tmp_path / "a.tif", np.where(IDS == 1, nodata, IDS), extratags=tags)
    assert np.array_equal(read_mask(path), np.where(IDS == 1, -1, IDS.astype(int)))


def test_two_classes_are_visible(tmp_path):
    for mask_format, color in ("palette", (128, 0, 0)), ("binary", (255, 255, 255)):
        (path := tmp_path / "a.png").write_bytes(mask_file(IDS % 2, 2, mask_format)[0])
        assert Image.open(path).convert("RGB").getpixel((2, 0)) == color
    with pytest.raises(InputError, match="3 classes"):
        mask_file(IDS, 3, "binary")[0]


@pytest.mark.parametrize("bands", [(), (1,), (3,), (8,)])
def test_an_overlay_tells_classes_apart_and_spares_invalid_pixels(bands):
    picture = overlay(np.full((4, 6, *bands), 100.0), IDS, valid=IDS != 2)
    assert picture.dtype == np.uint8
    assert (picture[IDS == 2] == 100).all()
    assert len(np.unique(picture.reshape(-1, 3), axis=0)) == 3
