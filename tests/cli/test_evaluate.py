import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from spcrf_cli.datasets.masks import mask_file
from spcrf_cli.main import cli

TRUTH = np.array([[0, 0, 0, 1, 1, 1]] * 4, np.uint8)
SHIFTED = np.array([[0, 0, 1, 1, 1, 1]] * 4, np.uint8)
SHIFTED_IOU = 100 * (2 / 3 + 3 / 4) / 2


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for stem in "a", "deep/b":
        save(f"truth/{stem}.png", TRUTH)
        save(f"before/{stem}.png", SHIFTED)
        save(f"after/{stem}.png", TRUTH)


def save(name, values):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".tif":
        path.write_bytes(mask_file(values, 9, "tiff")[0])
    else:
        Image.fromarray(np.uint8(values)).save(path)


def run(command, status=0):
    result = CliRunner().invoke(cli, ["evaluate", *command.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def results(command):
    return json.loads(run(f"{command} --json").stdout)["results"]


def test_json_follows_the_order_of_the_arguments():
    after, before = results("after before --truth truth")
    assert after == {"name": "after"} | dict.fromkeys(
        ["global", "average", "mean_iou", "trimap_iou"], 100
    )
    assert (before["name"], before["mean_iou"]) == ("before", pytest.approx(SHIFTED_IOU))


def test_the_table_shows_changes_classes_and_its_rule():
    Path("classes.txt").write_text("空\nroad\n", encoding="utf-8")
    options = "--classes classes.txt --per-class --intervals --trimap-widths 1"
    text = run(f"before after --truth truth {options}").stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["空", "66.67", "100.00"] in rows
    assert ["width", "1", "25.00", "100.00"] in rows
    assert ["change", "+16.67", "+16.67", "+29.17", "+29.17"] in rows
    assert "+29.17 to +29.17" in text
    assert "2 images; means over the 2 classes in the truth" in text


def test_json_holds_everything_that_is_asked_for():
    options = "--per-class --intervals --boundary --trimap-widths 1,2"
    before, after = results(f"before after --truth truth {options}")
    assert [entry["iou"] for entry in before["classes"]] == pytest.approx([200 / 3, 75])
    assert list(before["trimap_curve"]) == ["1", "2", "5"]
    assert (after["boundary_iou"], after["boundary_f"]) == (100, 100)
    assert after["differences"]["mean_iou"]["low"] == pytest.approx(100 - SHIFTED_IOU)


def test_an_undefined_figure_is_null():
    save("flat.png", np.zeros_like(TRUTH))
    assert results("flat.png --truth flat.png")[0]["trimap_iou"] is None


def test_csv_has_each_image_and_no_formula():
    for folder in "truth", "before":
        save(f"{folder}/=1+1,é.png", TRUTH)
    run("before --truth truth --csv out/rows.csv")
    rows = list(csv.DictReader(Path("out/rows.csv").read_text("utf-8-sig").splitlines()))
    assert {row["image"]: row["mean_iou"] for row in rows} == {
        "'=1+1,é": "100.0000",
        "a": "70.8333",
        "deep/b": "70.8333",
    }


def test_only_its_own_files_are_replaced():
    for _ in range(2):
        run("before --truth truth --csv rows.csv")
    Path("notes.csv").write_text("mine")
    assert "--overwrite" in run("before --truth truth --csv notes.csv", status=2).stderr
    assert Path("notes.csv").read_text() == "mine"


@pytest.mark.parametrize("missing", ["before/a.png", "after/a.png", "truth/a.png"])
def test_folders_must_cover_the_same_files(missing):
    Path(missing).unlink()
    result = run("before after --truth truth --stamp done", status=1)
    assert "a.png" in result.stderr
    assert not result.stdout
    assert not Path("done").exists()


def test_spare_truth_is_noted_and_endings_are_paired():
    for stem in "a", "deep/b", "c":
        save(f"more/{stem}_GT.bmp", TRUTH)
    result = run("before --truth more")
    assert "70.83" in result.stdout
    assert "Left out 1" in result.stderr


def test_every_bad_file_is_named():
    Path("truth/a.png").write_bytes(b"")
    save("before/deep/b.png", TRUTH.T)
    result = run("before --truth truth", status=1)
    assert f"{Path('truth/a.png')}: the file is empty" in result.stderr
    assert f"{Path('before/deep/b.png')}: " in result.stderr
    assert not result.stdout


def test_black_and_white_is_decided_for_the_whole_set():
    save("white/a.png", TRUTH * 255)
    save("white/deep/b.png", TRUTH * 255)
    assert results("before --truth white")[0]["mean_iou"] == pytest.approx(SHIFTED_IOU)
    assert results("white --truth truth")[0]["mean_iou"] == 100
    assert results("before --truth white --void 255")[0]["mean_iou"] == pytest.approx(200 / 3)
    save("white/deep/b.png", TRUTH)
    assert "--label-map 0:0,1:1,255:1" in run("before --truth white", status=2).stderr
    assert results("before --truth white --void 255")[0]["global"] == pytest.approx(100 * 7 / 9)


def test_a_void_id_that_was_not_given_is_pointed_out():
    save("truth/a.png", np.where(TRUTH == SHIFTED, TRUTH, 2))
    assert "--void 2" in run("after --truth truth -q").stderr
    Path("classes.txt").write_text("sky\nroad\n")
    assert "--void 2" in run("after --truth truth --classes classes.txt", status=2).stderr
    assert results("after --truth truth --void 2")[0]["mean_iou"] == 100


def test_a_last_class_in_most_images_that_is_never_predicted_is_not_guessed_at():
    for index in range(8):
        save(f"truth/{index}.png", np.where(TRUTH == SHIFTED, TRUTH, 2))
        save(f"after/{index}.png", TRUTH)
    assert "--void 2 " in run("after --truth truth", status=2).stderr
    assert results("after --truth truth --void 255")[0]["mean_iou"] < 100


def test_label_map_and_colours():
    save("shifted.png", np.where(TRUTH == SHIFTED, TRUTH + 1, 0))
    Path("map.txt").write_text("0 void\n1 0\n2 1\n")
    assert results("before/a.png --truth shifted.png --label-map map.txt")[0]["mean_iou"] == 100

    save(
        "rgb.png",
        np.array([[9, 9, 0], [200, 0, 0], [0, 0, 200]])[np.array(Image.open("shifted.png"))],
    )
    assert "--classes" in run("before/a.png --truth rgb.png", status=2).stderr
    Path("classes.txt").write_text("sky 200 0 0\nroad 0 0 200\n")
    assert results("before/a.png --truth rgb.png --classes classes.txt")[0]["mean_iou"] == 100


LOGITS = np.float32([SHIFTED == 0, SHIFTED == 1]) * 6 - 3


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("logits.npy", LOGITS, ""),
        ("last.npy", LOGITS.transpose(1, 2, 0).astype(np.float16), ""),
        ("larger.npy", LOGITS.repeat(2, 1).repeat(2, 2)[None], ""),
        ("bytes.npy", np.uint8(LOGITS > 0) * 255, ""),
        ("foreground.npy", 0.1 + 0.8 * SHIFTED, ""),
        ("floats.npy", np.float32(SHIFTED), ""),
        ("grey.png", 30 + 200 * SHIFTED, "--scores-are probabilities"),
    ],
)
def test_scores_beside_masks(name, values, options):
    save(name, values)
    scores, masks = results(f"{name} before/a.png --truth truth/a.png {options}")
    assert scores["mean_iou"] == masks["mean_iou"] == pytest.approx(SHIFTED_IOU)


def test_scores_tell_how_many_classes_there_are():
    save("logits.npy", LOGITS)
    save("void.png", np.where(TRUTH == SHIFTED, TRUTH, 11))
    message = run("logits.npy --truth void.png", status=2).stderr
    assert "void.png holds the id 11, but there are 2 classes; give --void 11" in message


def test_cityscapes_label_ids_are_named_whatever_the_predictions():
    save("ids.png", np.choose(TRUTH, [7, 26]))
    for classes in (0, 13), (5, 5):
        save("logits.npy", np.eye(19, dtype="f")[np.choose(SHIFTED, classes)] * 6 - 3)
        message = run("logits.npy --truth ids.png", status=2).stderr
        assert "--label-map cityscapes" in message
        assert "--void" not in message
    Path("cityscapes").mkdir()  # as the data set's own folder is called
    save("mask.png", 13 * SHIFTED)
    for label_map in "cityscapes", "7:0,26:13,*:void":
        (result,) = results(f"mask.png --truth ids.png --label-map {label_map}")
        assert result["mean_iou"] == pytest.approx(SHIFTED_IOU)
    assert (
        "did you mean cityscapes" in run("mask.png --truth ids.png --label-map cityscape", 2).stderr
    )
    assert "does not exist" in run("mask.png --truth ids.png --label-map map.txt", 2).stderr


def test_a_colour_that_the_class_file_misses_is_not_left_out():
    save("rgb.png", TRUTH[..., None] * [200, 0, 0])
    save("blank.png", 0 * TRUTH)
    Path("classes.txt").write_text("ground 0 0 0\nroof 0 0 200")
    assert "colours" in run("blank.png --truth rgb.png --classes classes.txt", status=2).stderr


def test_one_wrong_pixel_is_never_rounded_to_100():
    truth = np.tile(TRUTH, (100, 100))
    save("large.png", truth)
    truth[0, 0] = 1
    save("mask.png", truth)
    assert run("mask.png --truth large.png").stdout.count("99.99") == 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [("voc_test", (79.29, 60.69)), ("camvid", (63.23, 46.49)), ("msrc_hq", (82.49, 50.33))],
)
def test_the_networks_known_figures(data, name, expected):
    Path("set").symlink_to(data / name)
    void = "--void 11" if name == "camvid" else ""
    (result,) = results(f"set/logits --truth set/labels --classes set/classes.txt {void}")
    assert (result["mean_iou"], result["trimap_iou"]) == pytest.approx(expected, abs=0.05)


def test_processes_give_the_same_figures(monkeypatch):
    expected = results("before after --truth truth -j 1")
    monkeypatch.setattr("spcrf_cli.running.local.FILES_TO_FORK", 2)
    monkeypatch.setattr("spcrf_cli.running.local.FILES_A_FORK", 1)
    assert results("before after --truth truth -j 2") == expected


def test_volumes():
    save("truth.npy", np.array([TRUTH] * 5))
    save("mask.tif", np.array([SHIFTED] * 5))
    save("logits.npy", np.stack([LOGITS] * 5, axis=1))
    for result in results("mask.tif logits.npy --truth truth.npy"):
        assert result["mean_iou"] == pytest.approx(SHIFTED_IOU)


@pytest.mark.parametrize(
    "options",
    ["--void sky", "--images truth", "--intervals", "--trimap-widths 0", "--csv x --html x"],
)
def test_wrong_calls(options):
    assert options.split()[0] in run(f"before --truth truth {options}", status=2).stderr


def test_masks_need_no_heavy_library():
    command = ["-X", "importtime", "-m", "spcrf_cli", "evaluate", "before", "--truth", "truth"]
    log = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "numpy" in imported
    assert imported.isdisjoint({"numba", "scipy", "cv2", "matplotlib", "tifffile"})


def test_a_mask_may_be_a_tensor(extra):
    torch = extra("torch")
    torch.save(torch.tensor(SHIFTED).long()[None], "mask.pt")
    torch.save(torch.tensor(LOGITS), "logits.pt")
    for result in results("logits.pt mask.pt --truth truth/a.png"):
        assert result["mean_iou"] == pytest.approx(SHIFTED_IOU)


def test_nan_scores_are_void_where_the_file_or_the_truth_has_no_data():
    logits, truth = LOGITS.copy(), TRUTH.copy()
    logits[:, 0], truth[0] = np.nan, 255
    save("nan.npy", logits)
    save("void.png", truth)
    nodata = [(42113, "s", 0, "nan", True)]
    tifffile.imwrite("nan.tif", logits, photometric="minisblack", extratags=nodata)
    assert results("nan.npy --truth void.png")[0]["mean_iou"] == pytest.approx(SHIFTED_IOU)
    assert results("nan.tif --truth truth/a.png")[0]["global"] == pytest.approx(100 * 15 / 24)
    assert "12 of the scores are NaN" in run("nan.npy --truth truth/a.png", status=1).stderr


def test_grey_scores_do_not_pass_for_a_mask():
    grey = np.arange(240).reshape(12, 20)
    save("grey.png", grey)
    save("two.png", grey > 127)
    assert "--scores-are" in run("grey.png --truth two.png", status=2).stderr
    assert results("grey.png --truth two.png --scores-are probabilities")[0]["mean_iou"] == 100


def test_black_and_white_truth_does_not_suit_more_classes():
    save("white.png", TRUTH * 255)
    save("three.npy", np.float32([*LOGITS, LOGITS[0] - 9]))
    assert "two values" in run("three.npy --truth white.png", status=2).stderr
    assert results("three.npy --truth white.png --void 255")


def test_a_file_may_lie_in_the_truth_folder():
    assert results("truth/a.png --truth truth")[0]["mean_iou"] == 100


def test_overlays_and_probabilities_among_the_masks_are_passed_over():
    save("images/a.png", TRUTH * 200)
    save("scores/a.npy", LOGITS)
    command = "refine images scores -o out --probabilities out --overlays out/pictures"
    assert CliRunner().invoke(cli, command).exit_code == 0
    assert results("out --truth truth")[0]["global"] > 80


def test_names_that_the_terminal_cannot_show_are_escaped():
    Path("classes.txt").write_text("空\nroad\n", encoding="utf-8")
    options = "evaluate", "before", "--truth=truth", "--classes=classes.txt", "--per-class"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([sys.executable, "-m", "spcrf_cli", *options], env=environment)
    assert rb"\u7a7a" in output


def test_pixels_with_no_probability_are_void():
    probabilities = np.where([SHIFTED == 0, SHIFTED == 1], 0.9, 0.1)
    probabilities[:, 0] = 0
    save("p.npy", probabilities)
    assert results("p.npy --truth truth/a.png")[0]["global"] == pytest.approx(100 * 15 / 24)


def test_the_void_of_16_bit_masks_does_not_pass_for_a_class():
    save("wide.npy", np.uint16([[255, 900, 65535]] * 2))
    assert "--void 65535" in run("wide.npy --truth wide.npy", status=2).stderr


def test_a_palette_that_starts_with_white_needs_the_colours():
    picture = Image.fromarray(1 - TRUTH)
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save("optimised.png")
    assert "--classes" in run("after/a.png --truth optimised.png", status=2).stderr
    Path("classes.txt").write_text("ground 0 0 0\nroof 255 255 255")
    assert results("after/a.png --truth optimised.png --classes classes.txt")[0]["global"] == 100
