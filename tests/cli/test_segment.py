from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import spcrf
from tests.cli.helpers import contents, run, save, scene

pytestmark = pytest.mark.usefixtures("workdir")
IMAGE = scene()[0]


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("meanshift", {"min_size": 200}),
        ("bgps", {"count": 3}),
        ("slic", {"count": 12}),
        ("felzenszwalb", {}),
    ],
)
def test_files_hold_what_the_library_returns(method, settings):
    save("images/in/a.png", IMAGE)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    run("segment", "images", "-o", "out", "--ids", "ids", "--method", method, *options)
    ids = spcrf.segment(IMAGE, method, **settings)
    assert_array_equal(np.load("ids/in/a.npy"), ids)
    assert_array_equal(Image.open("out/in/a.png"), spcrf.segment_filter(IMAGE, ids))


def test_grey_gives_png_and_other_band_counts_tiff():
    save("images/grey.png", IMAGE[..., 0])
    save("images/bands.npy", np.tile(IMAGE, 2) * np.float32(0.013))
    run("segment", "images", "-o", "out")
    assert Image.open("out/grey.png").mode == "L"
    assert tifffile.imread("out/bands.tif").shape == (*IMAGE.shape[:2], 6)


def test_a_setting_of_another_method_is_a_wrong_call():
    save("a.png", IMAGE)
    assert "--count" in run("segment", "a.png", "-o", "out", "--count", 3, status=2)


def test_inputs_are_never_replaced():
    before = save("images/a.png", IMAGE).read_bytes()
    run("segment", "images", "-o", "images", "--overwrite", status=2)
    assert "its input" in run("segment", "images/a.png", "-o", "images", "--overwrite", status=1)
    assert Path("images/a.png").read_bytes() == before


def test_an_output_inside_the_input_is_not_read_back():
    save("a.png", IMAGE)
    for _ in range(2):
        run("segment", ".", "-o", "out")
    assert list(contents("out")) == ["a.png"]


def test_a_strip_with_more_bands_than_rows_keeps_its_axes():
    strip = np.tile(IMAGE[:8], 7)
    tifffile.imwrite("a.tif", strip, photometric="minisblack", planarconfig="contig")
    run("segment", "a.tif", "-o", "out")
    assert tifffile.imread("out/a.tif").shape == strip.shape
