"""The table of formats."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import spcrf
from spcrf_cli import formats
from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.formats import Format, Use, open_raster
from spcrf_cli.formats.raster import Place, Raster
from tests.cli.helpers import refine, save, scene

IMAGE, LOGITS, TRUTH = scene()


def open_toy(path):
    values, spacing, affine = json.loads(gzip.decompress(path.read_bytes()))
    return Raster(np.array(values), spacing=tuple(spacing), place=Place(np.array(affine)))


def encode_toy(raster):
    content = [raster.array.tolist(), raster.spacing, raster.place.affine.tolist()]
    return gzip.compress(json.dumps(content).encode())


def test_one_registration_adds_a_format(workdir, monkeypatch):
    toy = Format((".toy.gz",), Use.ANY, open_toy, encode_toy)
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, toy])
    volume, logits = np.array([IMAGE[..., 1]] * 4), np.stack([LOGITS] * 4, axis=1)
    spacing, place = (3.0, 1.0, 1.0), Place(np.diag([1, 1, 3, 1]))
    for folder, array in ("images", volume), ("scores", logits):
        Path(folder).mkdir()
        content = encode_toy(Raster(array, spacing=spacing, place=place))
        Path(folder, "case.1.toy.gz").write_bytes(content)
    refine()
    mask = open_raster(Path("out/case.1.toy.gz"), "a mask")
    assert_array_equal(mask.array, spcrf.refine(volume, logits, spacing=spacing).labels)
    assert mask.spacing == spacing
    assert_array_equal(mask.place.affine, place.affine)


def test_importing_changes_nothing_in_pillow():
    script = """
import warnings, numpy, PIL.Image
before = PIL.Image.MAX_IMAGE_PIXELS
import spcrf_cli.commands.refine
assert PIL.Image.MAX_IMAGE_PIXELS == before and "PIL" not in str(warnings.filters)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pillows_limit_neither_applies_nor_is_lost(tmp_path, monkeypatch):
    path = save(tmp_path / "a.png", TRUTH)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_array_equal(read_mask(path), TRUTH)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("bands", [2, 3, 4])
@pytest.mark.parametrize(("step", "widening"), [(1, 1), (300, 1), (1, 257)])
def test_a_16_bit_png_mask_is_read_whole(tmp_path, bands, step, widening):
    ids = TRUTH * np.uint16(step)
    stored = np.dstack([ids * widening] * bands)
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(stored))
    assert_array_equal(read_mask(path), ids)
