import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import spcrf
from spcrf_cli.main import cli
from tests.cli.test_evaluate import save
from tests.tuning.scenes import WEAK, scenes

TUNE = "tune images scores --truth truth -o tuned.toml"
WEAK_OPTIONS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in WEAK.items())


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, (image, scores, truth) in enumerate(zip(*scenes(10), strict=True)):
        save(f"images/{index}.png", image)
        save(f"scores/{index}.npy", scores)
        save(f"truth/{index}_GT.png", truth)


def run(command, status=0):
    result = CliRunner().invoke(cli, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_tuned_parameters_give_better_masks():
    text = run(f"{TUNE} --budget 25 {WEAK_OPTIONS} --fixed color-sigma").stdout
    assert "On 5 held-out images" in text
    assert "Taking the best" in text
    expected = spcrf.tune(*scenes(10), budget=25, fixed=["color_sigma"], **WEAK)
    assert Path("tuned.toml").read_text() == expected.to_toml()

    run(f"refine images scores -o weak {WEAK_OPTIONS}")
    run("refine images scores -o tuned --params tuned.toml")
    weak, tuned = json.loads(run("evaluate weak tuned --truth truth --json").stdout)["results"]
    assert tuned["mean_iou"] > weak["mean_iou"] + 2


def test_given_segments_serve_as_the_models_own():
    run("segment images -o layer")
    own, given = (
        run(f"{TUNE} --budget 3 --model dense-ho {layer}").stdout
        for layer in ("", "--segments layer")
    )
    assert own == given
    assert tomllib.loads(Path("tuned.toml").read_text())["model"] == "dense-ho"


def test_every_bad_file_is_listed_and_nothing_is_written():
    Path("truth/3_GT.png").unlink()
    Path("images/7.png").write_bytes(b"")
    errors = run(TUNE, status=1).stderr
    assert "3.npy" in errors
    assert "7.png" in errors
    assert not Path("tuned.toml").exists()


def test_a_file_of_the_users_is_not_replaced():
    Path("tuned.toml").write_text("iterations = 3")
    assert "--overwrite" in run(TUNE, status=2).stderr
    assert Path("tuned.toml").read_text() == "iterations = 3"


def test_a_nan_is_found_before_the_search():
    scores = np.load("scores/3.npy")
    scores[0, -1, -1] = np.nan
    save("scores/3.npy", scores)
    errors = run(TUNE, status=1).stderr
    assert "3.npy: 1 of the scores is NaN" in errors
    assert "Tuning" not in errors
