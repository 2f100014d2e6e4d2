"""`refine --instances` on stacks, and `--cutouts`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spcrf
from tests.cli.helpers import contents, refine, refined, refusal, run, save
from tests.instances.objects import SHAPE, depths, ious, scene

IMAGE, MASKS, TRUTHS = scene()


@pytest.fixture(autouse=True)
def stack(workdir):
    save("images/a.png", IMAGE)
    save("scores/a.npy", MASKS)


def written(name="a"):
    return np.load(f"out/{name}.npz")["masks"]


def test_a_stack_gives_the_library_s_masks_and_no_detections_give_none():
    for name, none in ("b", np.zeros((0, 480, 640))), ("c", []), ("d", None):
        save(f"images/{name}.png", IMAGE)
        save(f"scores/{name}.npy", none)
    refine("--instances", "--overlays", "overlays", "--cutouts", "cut")
    assert (written() == spcrf.refine_instances(IMAGE, MASKS).masks).all()
    assert {written(name).shape for name in "bcd"} == {(0, *SHAPE)}
    assert len(contents("overlays")) == 4
    assert "0 written, 4 up to date" in refine("--instances", "--cutouts", "cut")


def test_padded_logits_beside_their_boxes():
    Path("scores/a.npy").unlink()
    logits = depths((256, 256), scale=256 / 150)[:, None]
    np.savez("scores/a.npz", boxes=np.ones((4, 4)), low_res=logits)
    assert "as logits, with --fit crop" in refine("--instances", "--iterations", 0)
    assert ious(written(), depths() > 0).min() > 0.95


def test_each_instance_is_cut_out_and_those_that_are_gone_are_removed():
    refine("--instances", "--cutouts", "cut")
    for index, mask in enumerate(written()):
        assert (np.asarray(Image.open(f"cut/a/{index}.png")) == spcrf.cut_out(IMAGE, mask)).all()
    assert (np.asarray(Image.open("cut/a.png")) == spcrf.cut_out(IMAGE, written().any(0))).all()

    Path("cut/a/3.png").write_bytes(b"retouched")
    save("scores/a.npy", MASKS[:2])
    refine("--instances", "--cutouts", "cut")
    assert set(contents("cut")) == {"a.png", "a/0.png", "a/1.png", "a/3.png"}


def test_the_cut_out_of_an_instance_never_replaces_an_image():
    save("cut/0/0.png", IMAGE)
    save("more/0.npy", MASKS)
    options = "--instances", "--cutouts", "cut", "--overwrite"
    assert "replace its input" in run("refine", "cut/0", "more", "-o", "out", *options, status=1)
    assert (np.asarray(Image.open("cut/0/0.png")) == IMAGE).all()


def test_the_foreground_of_an_ordinary_mask_is_cut_out_at_full_size():
    save("scores/a.npy", depths((45, 75), scale=0.5).max(axis=0))
    labels = refined("--cutouts", "cut")
    assert (np.asarray(Image.open("cut/a.png")) == spcrf.cut_out(IMAGE, labels)).all()


def test_a_cut_out_shows_the_same_way_up_as_its_photograph():
    exif = Image.Exif()
    exif[274] = 6
    save("images/a.png", IMAGE, exif=exif)
    refine("--instances", "--cutouts", "stored")
    save("scores/a.npy", np.rot90(MASKS, -1, (1, 2)))
    refine("--instances", "--cutouts", "upright")
    stored, upright = Image.open("stored/a.png"), Image.open("upright/a.png")
    assert (stored.size, stored.getexif()[274]) == (SHAPE[::-1], 6)
    assert (upright.size, upright.getexif().get(274)) == (SHAPE, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--instances", "--probabilities", "p"], "--probabilities is not for instances"),
        (["--instances", "--annotations", "scores/a.npy"], "only for a COCO file"),
        (["--cutouts", "out"], "give --cutouts a folder of its own"),
        (["--instances", "--cutouts", "images"], "is an input folder"),
    ],
)
def test_wrong_calls(options, message):
    assert message in refusal(*options, status=2)
    assert not Path("out").exists()


def test_a_volume_has_no_cut_out():
    Path("images/a.png").unlink()
    save("images/a.npy", np.stack([IMAGE[..., 0]] * 4))
    assert "leave out --cutouts" in refusal("--spacing", "1,1,1", "--cutouts", "cut")
