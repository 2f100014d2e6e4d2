"""`spcrf train` and `spcrf.train`, on masks whose convention the shipped weights cannot know."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import spcrf
from spcrf.judge.weights import as_judge_weights, shipped_weights
from tests.cli.test_evaluate import save
from tests.cli.test_tune import run
from tests.judge.test_learned import erasing_weights

TRAIN = "train images scores --truth truth -o mine.npz -j 1"


def haloed_discs(count=6):
    """Return images and logits of discs, and truths that take in two more pixels all round."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:56, :64]
    distances = [np.hypot(y - a, x - b) for a, b in rng.uniform(22, 34, (count, 2))]
    images = [
        np.uint8(np.where(d < 14, 200, 60) + rng.integers(9, size=d.shape)) for d in distances
    ]
    logits = [
        ndimage.gaussian_filter(np.float32([d >= 14, d < 14]) * 8 - 4, (0, 6, 6)) for d in distances
    ]
    return images, logits, [np.uint8(d < 16) for d in distances]


@pytest.fixture(autouse=True)
def folders(workdir, extra, monkeypatch):
    extra("torch")
    for name, side in ("SIDE", 64), ("CROP", 64):  # Smaller crops make the steps quick.
        monkeypatch.setattr(f"spcrf.training.examples.{name}", side)
    monkeypatch.setattr("spcrf.training.fitting._WARM_UP_STEPS", 3)
    for index, (image, scores, truth) in enumerate(zip(*haloed_discs(), strict=True)):
        save(f"images/{index}.png", image)
        save(f"scores/{index}.npy", scores)
        save(f"truth/{index}.png", truth)


def test_trained_weights_give_better_masks():
    text = run(f"{TRAIN} --steps 70").stdout
    assert "On 2 held-out images" in text
    assert "Taking the new weights" in text
    assert "on 4 images" in as_judge_weights("mine.npz").note
    run("refine images scores -o shipped")
    run("refine images scores -o mine --weights mine.npz")
    shipped, mine = json.loads(run("evaluate shipped mine --truth truth --json").stdout)["results"]
    assert mine["mean_iou"] > shipped["mean_iou"] + 3


def test_weights_that_are_no_better_are_not_taken(monkeypatch):
    monkeypatch.setattr("spcrf.training.fitting.fit", lambda *_: erasing_weights().arrays)
    images, scores, _ = haloed_discs()
    displaced = [np.roll(logits, 3, axis=2) for logits in scores]
    result = spcrf.train(images, displaced, [image > 128 for image in images])
    assert result.trained_score < result.start_score
    assert result.weights is shipped_weights()


def test_training_is_repeatable_and_leaves_pytorch_as_it_was(extra):
    torch = extra("torch")
    before = torch.get_rng_state().tolist(), torch.get_num_threads()
    with torch.no_grad():
        first, second = (spcrf.train(*haloed_discs(), steps=2).trained.arrays for _ in range(2))
    np.testing.assert_equal(first, second)
    assert (first["head.bias"] != shipped_weights().arrays["head.bias"]).any()
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == before


def test_held_out_images_are_not_trained_on():
    images, scores, truths = haloed_discs()
    usual = spcrf.train(images, scores, truths, steps=2)
    for index in usual.held_out:
        truths[index] = np.roll(truths[index], 1, axis=0)
    np.testing.assert_equal(
        spcrf.train(images, scores, truths, steps=2).trained.arrays, usual.trained.arrays
    )


def test_what_cannot_be_trained_is_refused_at_once():
    assert "no network to train" in run(f"{TRAIN} --model densecrf", status=2).stderr
    with pytest.raises(spcrf.InputError, match="at least 4"):
        spcrf.train(*haloed_discs(3))
    Path("mine.npz").write_text("mine")
    assert "--overwrite" in run(TRAIN, status=2).stderr
    assert Path("mine.npz").read_text() == "mine"
