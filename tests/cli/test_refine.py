from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import spcrf
from spcrf.weights import Weights
from spcrf_cli.running import memory
from tests.cli.helpers import contents, refine, refined, refusal, run, save, scene

IMAGE, LOGITS, TRUTH = scene()
IMAGE = IMAGE + np.random.default_rng(0).integers(0, 12, IMAGE.shape, np.uint8)


@pytest.fixture(autouse=True)
def _files(workdir):
    save("images/a.png", IMAGE)
    save("scores/a.npy", LOGITS / 2)


def assert_same_as_library(*options, **keywords):
    expected = spcrf.refine(IMAGE, LOGITS / 2, **keywords)
    assert_array_equal(refined("--probabilities", "p", *options), expected.labels)
    assert_allclose(np.load("p/a.npy"), expected.probabilities, atol=1e-6)


def test_options_override_the_file_and_the_file_the_model():
    Path("p.toml").write_text('model = "densecrf"\niterations = 1\nsmooth_weight = 9\n')
    options = "--params", "p.toml", "--smooth-weight", 0.5
    assert_same_as_library(*options, model="densecrf", iterations=1, smooth_weight=0.5)


def test_large_probabilities_go_through_a_file(monkeypatch):
    monkeypatch.setattr(memory, "LARGE_FILE_BYTES", 0)
    assert_same_as_library("--iterations", 1, iterations=1)
    assert list(contents("p")) == ["a.npy"]


@pytest.mark.parametrize("folders", [("fine", "coarse"), ("fine ids", "coarse ids")])
def test_chained_commands_equal_the_single_one(folders):
    run("segment", "images", "-o", "fine", "--ids", "fine ids")
    run("segment", "images", "-o", "coarse", "--ids", "coarse ids", "--color-radius", 9.5)
    options = [f"--segments={folder}" for folder in folders]
    assert_same_as_library(
        *options, "--model=dense-ho2", "--iterations=1", model="dense-ho2", iterations=1
    )


def test_a_layer_of_another_size_is_named():
    save("layer/a.png", IMAGE[1:])
    assert "layer/a.png: its size" in refusal("--segments", "layer")


def test_weights_and_their_changes():
    for gain in 1, -1:
        weights = Weights(*(gain * matrix for matrix in Weights.initial(3).matrices))
        weights.save("w.npz")
        assert_same_as_library(
            "--model=crf-rnn", "--weights=w.npz", model="crf-rnn", weights=weights
        )


def test_the_reference_engine(extra):
    extra("pydensecrf")
    options = "--model=densecrf", "--engine=pydensecrf", "--iterations=1"
    assert_same_as_library(*options, model="densecrf", engine="pydensecrf", iterations=1)


def test_mask_formats_replace_each_other():
    save("scores/a.npy", LOGITS[:2])
    labels = refined("--mask-format", "grey")
    assert Image.open("out/a.png").mode == "L"
    assert_array_equal(refined("--mask-format", "binary"), labels * 255)
    assert_array_equal(refined("--mask-format", "tiff", name="a.tif"), labels)
    assert list(contents("out")) == ["a.tif"]


def test_images_and_scores_in_one_folder():
    Path("scores/a.npy").rename("images/a.npy")
    run("refine", "images", "images", "-o", "out")
    assert list(contents("out")) == ["a.png"]


@pytest.mark.parametrize("slices", [3, 5])
def test_volumes_as_tiff_stacks(slices):
    volume, logits = np.stack([IMAGE[..., 1]] * slices), np.stack([LOGITS] * slices, axis=1)
    Path("images/a.png").unlink()
    tifffile.imwrite("images/a.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    save("scores/a.npy", logits)
    spacing = "--spacing", "3,1,1"
    expected = spcrf.refine(volume, logits, spacing=(3, 1, 1), model="dense-ho").labels
    run("segment", "images", "-o", "layer", *spacing)
    for layer in (), ("--segments", "layer"):
        assert_array_equal(refined(*spacing, "--model=dense-ho", *layer, name="a.tif"), expected)
    assert "--spacing" in run("segment", "images", "-o", "layer", status=1)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--iterations -1", "iterations"),
        ("--color-sigma nan", "color_sigma"),
        ("--model densecrf --segment-ratio 1", "segment_ratio"),
        ("--model crf-rnn", "--weights"),
        ("--model dense-ho2 --segments images", "--segments"),
        ("--confidence 7", "--confidence"),
        ("--value-range 5,1", "--value-range"),
        ("--spacing 1,0,1", "--spacing"),
        ("--overlays out", "--overlays"),
        ("--probabilities scores", "input folder"),
        ("--bands red", "--bands"),
        ("--shard 3/2", "--shard"),
        ("--params images/a.png", "a.png"),
    ],
)
def test_a_wrong_call_names_its_fault_and_writes_nothing(options, named):
    assert named in refine(*options.split(), status=2).splitlines()[-1]
    assert not Path("out").exists()


def test_what_cannot_be_written_is_refused_before_the_work(monkeypatch):
    Path("file").touch()
    monkeypatch.setattr(spcrf, "refine", None)
    assert "cannot be written" in refine(output="file/out", status=1)
    assert "3 classes are not binary" in refine("--mask-format", "binary", status=1)
