import tracemalloc
import zipfile

import numpy as np
import pytest
import tifffile

from spcrf import InputError
from spcrf_cli.formats import gdal, open_file, tiff, windows
from spcrf_cli.formats.tiff import open_tiff

SHAPE = (5, 37, 50)
GREY = {"photometric": "minisblack"}
TIFF_LAYOUTS = {
    "raw pages": {},
    "raw, big-endian": {"byteorder": ">"},
    "pages": {"compression": "zlib", "rowsperstrip": 8},
    "planes": {"compression": "lzw", "planarconfig": "separate", "rowsperstrip": 5},
    "interleaved": {"compression": "zstd", "planarconfig": "contig", "predictor": True},
    "tiled planes": {"compression": "zlib", "planarconfig": "separate", "tile": (16, 16)},
    "tiled, interleaved": {"planarconfig": "contig", "tile": (16, 32), "bigtiff": True},
    "tiled volume": {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib"},
}


def assert_reads_like(stored, array, rng):
    assert (stored.shape, stored.dtype) == (array.shape, array.dtype)
    indices = [..., np.s_[1, :, :], np.s_[-1, :, :], np.s_[:, :, 2], np.s_[:, 3:3, :]]
    for _ in range(20):
        bounds = (np.sort(rng.integers(0, size + 2, 2)) for size in array.shape)
        indices.append(tuple(slice(*ends, rng.choice([1, 1, 3])) for ends in bounds))
    for index in indices:
        np.testing.assert_array_equal(stored[index], array[index], strict=True)


@pytest.mark.parametrize("mapped_bytes", [64, 1000, 2**26])
@pytest.mark.parametrize(("order", "dtype"), [("C", "<f4"), ("F", ">f4")])
def test_npy_windows(tmp_path, rng, monkeypatch, order, dtype, mapped_bytes):
    monkeypatch.setattr(windows, "MAPPED_BYTES", mapped_bytes)
    array = rng.random((4, 9, 20), np.float32)
    np.save(tmp_path / "a.npy", array.astype(dtype, order))
    assert_reads_like(open_file(tmp_path / "a.npy"), array, rng)


@pytest.mark.parametrize("layout", TIFF_LAYOUTS)
@pytest.mark.parametrize("patch_side", [16, 1024])
def test_tiff_windows(tmp_path, rng, monkeypatch, layout, patch_side):
    monkeypatch.setattr(gdal, "_PATCH_SIDE", patch_side)
    array = rng.random(SHAPE, np.float32)
    if "interleaved" in layout:
        array = np.moveaxis(array, 0, -1)
    tifffile.imwrite(tmp_path / "a.tif", array, **GREY, **TIFF_LAYOUTS[layout])
    assert_reads_like(open_tiff(tmp_path / "a.tif").array, array, rng)


@pytest.mark.parametrize("compression", ["zlib", "png"])
def test_a_cut_last_tile_is_refused_before_any_decoder_pads_it(tmp_path, rng, compression):
    array = rng.integers(0, 256, (40, 50), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", array, tile=(16, 16), compression=compression)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        open_tiff(path)


@pytest.mark.parametrize("options", [TIFF_LAYOUTS["tiled volume"], {"compression": "png"}])
def test_what_gdal_cannot_read_stays_out_of_memory(tmp_path, rng, monkeypatch, options):
    monkeypatch.setattr(tiff, "MAPPED_BYTES", 1000)
    array = rng.integers(0, 256, (64, 256, 256), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", array, **GREY, **options)
    stored = open_tiff(tmp_path / "a.tif").array
    tracemalloc.start()
    window = stored[:, 5:9, 7:20]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(window, array[:, 5:9, 7:20])
    assert held < array.nbytes / 2


def test_a_view_reads_like_its_part(tmp_path, rng):
    np.save(tmp_path / "a.npy", array := rng.random((9, 2, 7, 12)))
    view = open_file(tmp_path / "a.npy").view(np.s_[1:, 1, :, ::2], (2, 0, 1))
    assert_reads_like(view, array[1:, 1, :, ::2].transpose(2, 0, 1), rng)


def test_an_npz_that_claims_more_than_it_holds(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (3, 10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="cut short"):
        open_file(tmp_path / "a.npz")


def test_a_tiff_appended_page_by_page(tmp_path, rng):
    array = rng.random(SHAPE, np.float32)
    for page in array:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    assert_reads_like(open_tiff(tmp_path / "a.tif").array, array, rng)


@pytest.mark.parametrize("layout", TIFF_LAYOUTS)
def test_a_cut_tiff_never_passes_for_a_smaller_one(tmp_path, rng, layout):
    path, array = tmp_path / "a.tif", rng.random(SHAPE, np.float32)
    tifffile.imwrite(path, array, metadata=None, **GREY, **TIFF_LAYOUTS[layout])
    whole = path.read_bytes()
    for size in np.linspace(len(whole) // 3, len(whole) * 0.9, 6, dtype=int):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short"):
            open_tiff(path).array[:, 1:, :]
