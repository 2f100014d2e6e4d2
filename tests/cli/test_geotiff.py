"""GeoTIFFs as GDAL writes and reads them."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.formats.tiff import open_tiff
from tests.cli.helpers import contents, refine, refined, refusal, save, scene
from tests.cli.savers import UTM, geotiff

IMAGE, LOGITS, TRUTH = scene()
BANDS = np.moveaxis(IMAGE, -1, 0)
HOLE = np.zeros(TRUTH.shape, bool)
HOLE[:16, :16] = True
OWN_CRS = rasterio.CRS.from_string("+proj=tmerc +lon_0=9.5 +x_0=500000 +ellps=GRS80").to_wkt()
PLACES = {
    "UTM": UTM,
    "turned": UTM | {"transform": rasterio.Affine(0.4, 0.3, 5e5, 0.3, -0.4, 4e6)},
    "big-endian": UTM | {"endianness": "big"},
    "no CRS": UTM | {"crs": None},
    "umlaut": UTM | {"crs": OWN_CRS.replace('PROJCS["unknown"', 'PROJCS["Gauß-Krüger"')},
    "points": {"crs": "EPSG:4326", "gcps": [GroundControlPoint(i, i % 2, 9, i) for i in range(3)]},
    "RPC": {"rpcs": RPC(1, 2, 3, 4, *[[1] * 20] * 2, 5, 6, 7, 8, *[[2] * 20] * 2, 9, 10)},
}


def place_of(path):
    with rasterio.open(path) as file:
        points, points_crs = file.gcps
        return file.crs, file.transform, [vars(each) for each in points], points_crs, file.rpcs


@pytest.fixture(autouse=True)
def _scores(workdir):
    save("scores/a.npy", LOGITS)
    Path("images").mkdir()


@pytest.mark.parametrize("name", PLACES)
def test_a_mask_lies_where_its_image_does(name):
    geotiff("images/a.tif", BANDS, PLACES[name]).close()
    assert_array_equal(refined(name="a.tif"), TRUTH)
    assert place_of("out/a.tif") == place_of("images/a.tif")


def test_a_codec_that_gdal_lacks_keeps_its_place():
    geotiff("plain.tif", BANDS).close()
    with tifffile.TiffFile("plain.tif") as plain:
        tags = [tag.astuple() for tag in plain.pages[0].tags if tag.code > 33000]
    tifffile.imwrite("images/a.tif", IMAGE, compression="png", extratags=tags)
    assert_array_equal(refined(name="a.tif"), TRUTH)
    assert place_of("out/a.tif") == place_of("plain.tif")


def test_a_crs_that_only_a_sidecar_can_hold():
    geotiff("images/a.tif", BANDS, UTM | {"crs": "+proj=eqearth +lon_0=11 +datum=WGS84"}).close()
    assert Path("images/a.tif.aux.xml").exists()
    assert_array_equal(refined(name="a.tif"), TRUTH)
    with rasterio.open("out/a.tif") as mask, rasterio.open("images/a.tif") as image:
        assert (mask.crs.to_dict(), mask.transform) == (image.crs.to_dict(), image.transform)


@pytest.mark.parametrize(
    ("image", "world"),
    [("a.tif", "a.tfw"), ("a.png", "a.pgw"), ("a.JPG", "a.JGW"), ("a.png", "a.wld")],
)
def test_a_world_file_and_a_prj(image, world):
    save(f"images/{image}", IMAGE, **{"quality": 100, "subsampling": 0} if "J" in image else {})
    Path("images/a.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    for east in 5e5, 6e5:  # the mask follows a change in its sidecar
        Path("images", world).write_text(f"0.5\n0\n0\n-0.5\n{east + 0.25}\n{4e6 - 0.25}\n")
        assert_array_equal(refined(name="a.tif"), TRUTH)
        assert place_of("out/a.tif")[:2] == (
            UTM["crs"],
            rasterio.Affine(0.5, 0, east, 0, -0.5, 4e6),
        )


def test_gdals_own_png_keeps_its_place():
    geotiff("images/a.png", BANDS, driver="PNG").close()
    assert_array_equal(refined(name="a.tif"), TRUTH)
    assert place_of("out/a.tif") == place_of("images/a.png")


def test_full_size_scores_lend_their_place():
    save("images/a.png", IMAGE)
    Path("scores/a.npy").unlink()
    geotiff("scores/a.tif", LOGITS).close()
    assert_array_equal(refined(name="a.tif"), TRUTH)
    assert place_of("out/a.tif") == place_of("scores/a.tif")


@pytest.mark.parametrize("kind", ["sparse", "LERC", "palette", "mask band"])
def test_pixels_without_data_come_out_void(kind):
    low, tiles = float(np.finfo("f4").min), {"tiled": True, "blockxsize": 16, "blockysize": 16}
    bands, fill, profile = {
        "sparse": (BANDS.astype("f4"), low, {"nodata": low, "sparse_ok": True, **tiles}),
        "LERC": (BANDS.astype("f4"), np.nan, {"nodata": np.nan, "compress": "lerc"}),
        "palette": (TRUTH[None] + 1, 0, {"nodata": 0, "photometric": "palette"}),
        "mask band": (BANDS, 7, {}),
    }[kind]
    with geotiff("images/a.tif", np.where(HOLE, fill, bands), **profile) as file:
        if kind == "palette":
            file.write_colormap(1, {index: (60 * index, 90, 90) for index in range(4)})
        if kind == "mask band":
            file.write_mask(~HOLE)
    assert_array_equal(refined(name="a.tif") == 255, HOLE)
    with rasterio.open("out/a.tif") as mask:
        assert mask.nodata == 255


def test_a_masks_own_mask_band_is_unlabelled():
    with geotiff("a.tif", TRUTH[None]) as file:
        file.write_mask(~HOLE)
        file.build_overviews([2])
    assert_array_equal(read_mask(Path("a.tif")), np.where(HOLE, -1, TRUTH.astype(int)))


def test_zero_is_a_class_even_if_tagged_as_nodata():
    save("images/a.png", IMAGE)
    Path("scores/a.npy").unlink()
    geotiff("scores/a.tif", TRUTH[None], nodata=0).close()
    assert_array_equal(read_mask(Path("scores/a.tif")), TRUTH)
    assert_array_equal(refined("--scores-are", "labels", name="a.tif"), TRUTH)


def test_jpeg_band_by_band():
    geotiff("images/a.tif", BANDS, compress="jpeg", interleave="band", jpeg_quality=100).close()
    assert_array_equal(refined(name="a.tif"), TRUTH)


def test_threads_read_as_one_does():
    for seed in range(6):
        image, logits, _ = scene(seed)
        geotiff(f"images/{seed}.tif", np.moveaxis(image, -1, 0), compress="lzw").close()
        geotiff(f"scores/{seed}.tif", logits, compress="zstd").close()
    Path("scores/a.npy").unlink()
    for jobs in "13":
        refine("--jobs", jobs, output=jobs)
    assert contents("1") == contents("3")


def test_no_other_file_is_followed():
    geotiff("images/a.tif", BANDS, compress="lzw").close()
    geotiff("hole.tif", np.uint8(~HOLE[None]) * 255).close()
    band = "<SimpleSource><SourceFilename>hole.tif</SourceFilename></SimpleSource>"
    virtual = (
        '<VRTDataset rasterXSize="36" rasterYSize="24">'
        '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        f'<VRTRasterBand dataType="Byte" band="1">{band}</VRTRasterBand></VRTDataset>'
    )
    Path("images/a.tif.msk").write_text(virtual)
    with rasterio.open("images/a.tif") as file:  # GDAL by itself does follow it
        assert_array_equal(file.read_masks(1) == 0, HOLE)
    assert "a.tif.msk: cannot be read as a mask band" in refusal()
    Path("images/a.tif").write_text(virtual)
    with pytest.raises(tifffile.TiffFileError):
        open_tiff(Path("images/a.tif"))
