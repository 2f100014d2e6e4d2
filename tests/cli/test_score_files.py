"""However a pipeline saves its scores, `refine` gives the mask of the plain file."""

import datetime
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from spcrf_cli.datasets import scores as score_files
from spcrf_cli.datasets.masks import mask_file, read_mask
from spcrf_cli.formats import Use, extensions
from tests.cli.helpers import refine, refined, refusal, save, scene, softmax
from tests.cli.savers import save_hdf5, save_ilastik, save_matlab_73

IMAGE, LOGITS, TRUTH = scene()
PROBABILITIES = softmax(LOGITS)
LAST = np.moveaxis(LOGITS, 0, -1)
ROUGH = LOGITS.argmax(0).astype(np.uint8)
MAPS = PROBABILITIES[1:] / PROBABILITIES.max()


def tiff(array, **options):
    tifffile.imwrite("scores/a.tif", array, photometric="minisblack", **options)


SAVERS = {
    "npy": lambda: save("scores/a.npy", LOGITS),
    "float64, classes last": lambda: save("scores/a.npy", LAST.astype(">f8")),
    "Fortran order": lambda: save("scores/a.npy", np.asfortranarray(LOGITS)),
    "float16 probabilities": lambda: save("scores/a.npy", PROBABILITIES.astype(np.float16)),
    "dictionary": lambda: save("scores/a.npy", {"logits": LOGITS[None]}),
    "npz with notes": lambda: np.savez("scores/a", LOGITS, names=["a", "b", "c"], epoch=3),
    "dictionary in npz": lambda: np.savez("scores/a", {"logits": LOGITS}),
    "MATLAB": lambda: scipy.io.savemat(
        "scores/a.mat", {"scores": LAST, "epoch": 3, "ids": [0, 1, 2]}
    ),
    "MATLAB 7.3": lambda: save_matlab_73("scores/a.mat", scores=LAST, epoch=np.ones((1, 1))),
    "HDF5": lambda: save_hdf5(
        "scores/a.h5", "run/logits", LOGITS.astype(">f4"), compression="gzip"
    ),
    "ilastik, time and depth of one": lambda: save_ilastik("scores/a.h5", PROBABILITIES, "txyzc"),
    "TIFF pages": lambda: tiff(LOGITS),
    "tiled TIFF": lambda: tiff(LAST, planarconfig="contig", tile=(16, 16), compression="lzw"),
    "bytes in TIFF planes": lambda: tiff(np.uint8(PROBABILITIES * 255), planarconfig="separate"),
    "palette PNG": lambda: Path("scores/a.png").write_bytes(mask_file(ROUGH, 3)[0]),
    "palette TIFF": lambda: Path("scores/a.tif").write_bytes(mask_file(ROUGH, 3, "tiff")[0]),
}


@pytest.fixture(autouse=True)
def _image(workdir):
    save("images/a.png", IMAGE)
    Path("scores").mkdir()


@pytest.mark.parametrize("whole_bytes", [0, 2**26], ids=["by window", "whole"])
@pytest.mark.parametrize("kind", SAVERS)
def test_formats(kind, whole_bytes, monkeypatch):
    monkeypatch.setattr(score_files, "WHOLE_BYTES", whole_bytes)
    SAVERS[kind]()
    assert_array_equal(refined(), TRUTH)


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
@pytest.mark.parametrize("kind", SAVERS)
def test_empty_and_cut_files(kind, share):
    SAVERS[kind]()
    (path,) = Path("scores").iterdir()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    line = refusal()
    assert line.startswith(f"Error: {path}: ")
    assert line.endswith("save or copy it again")


@pytest.mark.parametrize("extension", sorted(extensions(Use.SCORES)))
def test_a_file_of_another_format(extension, extra):
    if extension.startswith(".pt"):
        extra("torch")
    Path(f"scores/a{extension}").write_text("<html>404 Not Found</html>")
    assert f"a{extension}: cannot be read as scores" in refusal()


def test_torch_files(extra):
    torch = extra("torch")
    tensor = torch.tensor(LOGITS[None], requires_grad=True)
    for content in tensor, tensor.bfloat16(), {"logits": tensor, "epoch": 3}:
        torch.save(content, "scores/a.pt")
        assert_array_equal(refined(), TRUTH)
    torch.save({"logits": tensor, "when": datetime.date.min}, "scores/a.pt")
    assert "--allow-pickle" in refusal(status=2)
    assert_array_equal(refined("--allow-pickle"), TRUTH)
    Path("scores/a.pt").write_bytes(Path("scores/a.pt").read_bytes()[:5000])
    assert "cut short" in refusal()


def test_a_pickle_with_other_objects_needs_trust():
    save("scores/a.npy", {"logits": LOGITS, "when": datetime.date.min})
    assert "--allow-pickle" in refusal(status=2)
    assert_array_equal(refined("--allow-pickle"), TRUTH)


def test_several_arrays_need_a_key():
    np.savez("scores/a", aux=-LOGITS, out=LOGITS)
    assert "aux (3, 24, 36), out (3, 24, 36); pick one with --key" in refusal(status=2)
    assert "but no main" in refusal("--key", "main", status=2)
    assert_array_equal(refined("--key", "out"), TRUTH)


@pytest.mark.parametrize("rule", [("--background", 0.5), ("--background-power", 1)])
def test_psa_activation_maps(rule):
    save("scores/a.npy", {np.int64(14): MAPS[0], 7: MAPS[1]})
    assert_array_equal(refined(*rule), np.array([0, 15, 8])[TRUTH])


def test_irn_activation_maps(extra):
    torch = extra("torch")
    coarse = torch.tensor(MAPS[::-1, ::2, ::2].copy())
    save("scores/a.npy", {"keys": torch.tensor([14, 7]), "cam": coarse, "high_res": MAPS})
    assert_array_equal(refined("--background", 0.5), np.array([0, 15, 8])[TRUTH])
    assert_array_equal(refined("--background", 0.5, "--key", "cam"), np.array([0, 8, 15])[TRUTH])


def test_activation_maps_with_no_class_are_background():
    save("scores/a.npy", {})
    assert not refined().any()


def test_an_archive_with_nothing_in_it():
    np.savez("scores/a")
    assert "holds no array" in refusal()


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_a_grey_png_of_probabilities(mode):
    picture = Image.fromarray(np.uint8(255 * (1 - PROBABILITIES[0])))
    (picture.quantize() if mode == "P" else picture.convert(mode)).save("scores/a.png")
    assert_array_equal(refined("--scores-are", "probabilities"), TRUTH > 0)


def test_a_grey_png_is_not_guessed_at():
    save("scores/a.png", ROUGH)
    assert "--scores-are" in refusal(status=2)
    assert_array_equal(refined("--scores-are", "labels"), TRUTH)


def test_a_one_bit_png_is_labels():
    save("scores/a.png", ROUGH > 0)
    assert_array_equal(refined(), TRUTH > 0)


def test_a_colour_picture_is_no_scores():
    save("scores/a.png", IMAGE)
    assert "palette or grey" in refusal()


def test_scribbles():
    scribbles = np.full_like(TRUTH, 255)
    scribbles[4::8] = TRUTH[4::8]
    save("scores/a.png", scribbles)
    assert_array_equal(refined("--unknown", 255, "--confidence", 0.9), TRUTH)


def test_a_thousand_classes_give_a_16_bit_mask():
    logits = np.full((1000, *TRUTH.shape), -9, np.float16)
    logits[[0, 300, 999]] = LOGITS
    save("scores/a.npy", logits)
    assert_array_equal(refined(), np.array([0, 300, 999])[TRUTH])


def test_too_many_classes_are_refused_from_the_header():
    np.lib.format.open_memmap("scores/a.npy", "w+", np.float32, (10**5, *TRUTH.shape))
    assert "limit of 4,096" in refusal(status=2)


def test_clear_files_settle_an_open_one():
    save("scores/a.npy", LOGITS)
    save("images/b.png", IMAGE)
    save("scores/b.npy", (LOGITS + 1.5) / 4)  # logits that happen to lie in 0..1
    assert "Reading the scores as logits, classes first" in refine("--shard", "2/2")
    assert_array_equal(
        read_mask(Path("out/b.png")), refined("--scores-are", "logits", name="b.png")
    )


def test_one_channel_of_logits_within_0_and_1_follows_its_batch():
    save("scores/a.npy", LOGITS[0] * 3)
    save("images/b.png", IMAGE)
    save("scores/b.npy", np.full(TRUTH.shape, 0.3, np.float32))
    assert refined(name="b.png").all()


def test_a_declared_fill_value_does_not_make_logits_of_probabilities():
    framed = {"planarconfig": "separate", "extratags": [(42113, "s", 0, "-5000")]}
    image, probabilities = np.moveaxis(IMAGE, -1, 0).astype(np.float32), PROBABILITIES.copy()
    image[:, :2] = probabilities[:, :2] = -5000
    Path("images/a.png").unlink()
    tifffile.imwrite("images/a.tif", image, photometric="minisblack", **framed)
    tiff(probabilities, **framed)
    assert "as probabilities" in refine()
    assert_array_equal(read_mask(Path("out/a.png"))[2:], TRUTH[2:])


def test_caffe_blobs_are_transposed_and_cropped():
    padded = np.pad(LOGITS, ((0, 0), (0, 17), (0, 5)))
    scipy.io.savemat("scores/a_blob_0.mat", {"data": padded[None].T})
    assert_array_equal(refined(), TRUTH)


@pytest.mark.parametrize("whole_bytes", [0, 2**26], ids=["by window", "whole"])
def test_an_imagej_hyperstack_has_its_classes_second(whole_bytes, monkeypatch):
    monkeypatch.setattr(score_files, "WHOLE_BYTES", whole_bytes)
    Path("images/a.png").unlink()
    save("images/a.npy", np.array([IMAGE] * 3))
    stack = np.array([LOGITS] * 3)
    tifffile.imwrite("scores/a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    assert_array_equal(refined("--spacing", "1,1,1", "--iterations", 0, name="a.tif"), [ROUGH] * 3)


def test_every_choice_is_spelled_as_an_option():
    save("scores/a.png", ROUGH)
    assert refusal(status=2).endswith("--scores-are labels, probabilities or logits")


def test_scores_of_only_nan_need_an_image_without_data():
    save("scores/a.npy", LOGITS * np.nan)
    assert "are NaN" in refusal()
    Path("images/a.png").unlink()
    save("images/a.npy", IMAGE * np.nan)
    assert_array_equal(refined(), 255)
