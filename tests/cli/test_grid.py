import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from spcrf.grid import SMD, GridCRF, KumarHebert, draw_shape
from spcrf_cli.main import cli

TRAIN = "grid train images --truth truth -o model.toml"
PREDICT = "grid predict images --params model.toml -o out"
TRUTH = draw_shape("disc", 24)[2:-2] > 0
PIXEL_SCALE = (33550, "d", 3, (10.0, 10.0, 0.0), True)


def spcrf(line, status=0):
    result = CliRunner().invoke(cli, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def read(path):
    return np.asarray(Image.open(path))


@pytest.fixture(autouse=True)
def _three_labelled_pictures(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    for folder in "images", "truth", "new":
        Path(folder).mkdir()
    for name in "abc":
        colors = rng.normal(np.where(TRUTH, 140, 110)[..., None], 25, (*TRUTH.shape, 3))
        Image.fromarray(colors.astype(np.uint8)).save(f"images/{name}.png")
        Image.fromarray(TRUTH.astype(np.uint8)).save(f"truth/{name}.png")


@pytest.mark.parametrize("classes", [(0, 1), (0, 255), (-1, 1)])
def test_train_predict_and_evaluate(classes):
    for name in "abc":
        Path(f"truth/{name}.png").unlink()
        np.save(f"truth/{name}.npy", np.take(classes, TRUTH))
    spcrf(TRAIN)
    spcrf(PREDICT)
    (result,) = json.loads(spcrf("evaluate out --truth truth --json").stdout)["results"]
    accuracy = 100 * np.mean([read(f"out/{name}.png") == TRUTH for name in "abc"])
    assert result["global"] == pytest.approx(accuracy, abs=0.01)
    assert accuracy > 97


def test_commands_agree_with_python():
    spcrf(f"{TRAIN} --optimizer smd --passes 2 --scales none --quadratic-edges --l2 3")
    spcrf(f"{PREDICT} --probabilities soft --mask-format binary")
    images = [read(f"images/{name}.png") for name in "abc"]
    crf = GridCRF(KumarHebert((), quadratic_edges=True), optimizer=SMD(passes=2), l2=3)
    expected = crf.fit(images, [TRUTH] * 3).predict_proba(images)[0]
    assert_allclose(np.load("soft/a.npy"), np.moveaxis(expected, -1, 0), atol=1e-6)
    assert_array_equal(read("out/a.png"), 255 * expected.argmax(-1))


def test_probabilities_feed_refine():
    spcrf(TRAIN)
    spcrf(f"{PREDICT} --probabilities soft")
    spcrf("refine images soft -o refined --model densecrf --iterations 0")
    assert_array_equal(read("refined/a.png"), read("out/a.png"))


def test_one_picture_saved_in_several_ways_gets_one_mask():
    spcrf(TRAIN)
    picture = Image.open("images/a.png")
    picture.convert("RGBA").save("new/alpha.png")
    picture.save("new/tiff.tif")
    np.save("new/last.npy", np.asarray(picture))
    np.save("new/first.npy", np.moveaxis(np.asarray(picture), -1, 0)[None].astype(np.float32))
    exif = Image.Exif()
    exif[274] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save("new/turned.png", exif=exif)
    picture.convert("L").save("new/grey.png")
    picture.convert("L").convert("RGB").save("new/grey_as_rgb.png")
    spcrf(PREDICT)
    spcrf(PREDICT.replace("images", "new"))
    for name in "alpha", "tiff", "last", "first", "turned":
        assert_array_equal(read(f"out/{name}.png"), read("out/a.png"))
    assert_array_equal(read("out/grey.png"), read("out/grey_as_rgb.png"))


def test_training_takes_grey_among_colour_and_more_channels_than_columns(rng):
    Image.open("images/a.png").convert("L").save("images/a.png")
    spcrf(TRAIN)
    assert GridCRF.load("model.toml").model_.channels == 3
    np.save("new/a.npy", rng.normal(TRUTH[..., None], 1, (*TRUTH.shape, 30)))
    spcrf("grid train new/a.npy --truth truth/a.png -o model.toml --scales none")
    spcrf(PREDICT.replace("images", "new"))
    assert_array_equal(read("out/a.png"), TRUTH)


def test_a_geotiff_keeps_its_place_and_its_nodata():
    values = read("images/a.png").astype(np.float32)
    values[:3] = -1
    Path("images/a.png").unlink()
    tags = [PIXEL_SCALE, (42113, "s", 0, "-1", True)]
    tifffile.imwrite("images/a.tif", values, photometric="rgb", extratags=tags)
    spcrf(TRAIN)
    spcrf(f"{PREDICT} --probabilities soft")
    assert not np.load("soft/a.npy")[:, :3].any()
    with tifffile.TiffFile("out/a.tif") as tiff:
        assert tiff.pages[0].tags[PIXEL_SCALE[0]].value == PIXEL_SCALE[3]
        mask = tiff.asarray()
    assert (mask[:3] == 255).all()
    assert np.mean(mask[3:] == TRUTH[3:]) > 0.97


def test_colour_masks_are_read_by_their_classes():
    spcrf(TRAIN)
    expected = Path("model.toml").read_text()
    for name in "abc":
        colors = np.where(TRUTH[..., None], (200, 0, 0), (0, 0, 90))
        Image.fromarray(colors.astype(np.uint8)).save(f"truth/{name}.png")
    Path("classes.txt").write_text("sea 0 0 90\nland 200 0 0\n")
    spcrf(f"{TRAIN} --classes classes.txt")
    assert Path("model.toml").read_text() == expected


def test_a_third_class_is_refused_unless_it_is_void():
    Image.fromarray(np.where(np.eye(20, 24), 2, TRUTH).astype(np.uint8)).save("truth/b.png")
    message = spcrf(TRAIN, 2).stderr
    assert all(part in message for part in ("b.png", "0, 1, 2", "two classes", "--void"))
    assert not Path("model.toml").exists()
    spcrf(f"{TRAIN} --void 2")


def test_a_damaged_file_fails_its_own_file_only():
    spcrf(TRAIN)
    Path("images/b.png").unlink()
    Path("images/b.npy").touch()
    for line in TRAIN, PREDICT:
        assert "b.npy: the file is empty" in spcrf(f"{line} --stamp done", 1).stderr
    assert sorted(path.name for path in Path("out").glob("*.png")) == ["a.png", "c.png"]
    assert not Path("done").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--optimizer sgd --step 1e9", "diverged: lower --step"),
        ("--step 0.1", "--step is for --optimizer sgd"),
        ("--passes 0", "--passes must be"),
        ("--scales 0", "--scales must be"),
        ("--l2 nan", "--l2 must be"),
    ],
)
def test_a_wrong_setting_writes_no_model(options, message):
    assert message in spcrf(f"{TRAIN} {options}", 2).stderr
    assert not Path("model.toml").exists()


def test_a_half_turn_must_be_settled_before_training():
    exif = Image.Exif()
    exif[274] = 3
    Image.open("images/a.png").save("images/a.png", exif=exif)
    assert "--exif apply" in spcrf(TRAIN, 1).stderr
    spcrf(f"{TRAIN} --exif ignore")


def test_other_peoples_files_are_kept():
    Path("model.toml").write_text("mine")
    assert "--overwrite" in spcrf(TRAIN, 2).stderr
    assert Path("model.toml").read_text() == "mine"
    spcrf(f"{TRAIN} --overwrite")
    before = Path("truth/a.png").read_bytes()
    spcrf(PREDICT.replace("out", "truth"), 1)
    assert Path("truth/a.png").read_bytes() == before


def test_masks_are_made_again_only_for_another_model():
    spcrf(TRAIN)
    spcrf(PREDICT)
    assert "0 written" in spcrf(PREDICT).stderr
    spcrf(f"{TRAIN} --l2 5")
    assert "3 written" in spcrf(PREDICT).stderr


@pytest.mark.parametrize(
    ("name", "methods"),
    [("single", ["Mean field", "Belief propagation"]), ("multi", ["BFGS", "SGD", "SMD"])],
)
def test_demos_beat_the_median_filter(name, methods):
    rows = [line.rsplit(maxsplit=1) for line in spcrf(f"grid demo {name}").stdout.splitlines()[1:]]
    errors = {method: float(error) for method, error in rows}
    assert all(errors[method] < errors["Median filter"] for method in methods)
    assert Image.open(f"grid-{name}.png").width > 1000
