"""Resuming, failing and sharing out a batch."""

import errno
import json
import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from spcrf_cli.datasets.inputs import Reader
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.running import outputs
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.forks import CAN_FORK
from spcrf_cli.running.making import Noted
from tests.cli.helpers import contents, refine, refusal, run, save, save_scenes, scene


@pytest.fixture(autouse=True)
def _files(workdir):
    save_scenes(5)


def stale(folder="out"):
    records = sorted(Path(folder, ".spcrf").glob("*.json"))
    return "".join(path.name[0] for path in records if json.loads(path.read_bytes())["stale"])


def test_results_do_not_depend_on_jobs():
    for jobs in 1, 3, 16:
        refine("-j", jobs, "--probabilities", jobs, output=str(jobs))
    assert len(contents("1")) == 10
    assert contents("1") == contents("3") == contents("16")


def test_a_rerun_does_only_what_is_missing_or_out_of_date():
    assert "5 written, 0 up to date" in refine()
    assert "0 written, 5 up to date" in refine("-j", 1, "--overwrite", "--model", "learned")
    Path("out/0.png").unlink()
    save("scores/1.npy", scene()[1][::-1])
    save("images/2.png", scene(9)[0])
    assert "3 written, 2 up to date" in refine()
    refine(output="fresh")
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("change", ["--iterations=0", "--model=densecrf", "--bands=0"])
def test_a_changed_setting_redoes_everything(change):
    refine()
    assert "5 written" in refine(change)


def test_a_further_output_leaves_the_masks_alone():
    refine()
    before = Path("out/0.png").stat().st_ino
    refine("--probabilities", "p")
    assert len(contents("p")) == 5
    assert Path("out/0.png").stat().st_ino == before


def test_failures_come_last_stop_nothing_and_delete_nothing():
    refine()
    Path("scores/1.npy").write_bytes(b"")
    save("scores/2.npy", np.zeros((3, 30, 10)))
    save("scores/lone.npy", scene()[1])
    Path("out/4.png").unlink()
    *summary, lone, empty, misfit, count = refine("--stamp", "done", status=1).splitlines()
    (older,) = (line for line in summary if "stale" in line)
    assert lone.startswith("Error: scores/lone.npy: no image")
    assert empty.startswith("Error: scores/1.npy: the file is empty")
    assert misfit.startswith("Error: scores/2.npy: ")
    assert count == "3 failed"
    assert older.startswith("2 stale")
    assert older.endswith(f"{Path('out/1.png')}, {Path('out/2.png')}")
    assert (len(contents("out")), stale()) == (5, "12")
    assert not Path("done").exists()


def test_success_is_silent_when_quiet_and_touches_the_stamp():
    assert refine("-q", "--stamp", "build/done") == ""
    os.utime("build/done", (0, 0))
    refine("--stamp", "build/done")
    assert Path("build/done").stat().st_mtime > 0


def test_ground_truth_under_a_mistyped_output_survives():
    truth = save("labels/3.png", scene()[2]).read_bytes()
    assert "labels/3.png: spcrf did not write" in refine(output="labels", status=1)
    assert Path("labels/3.png").read_bytes() == truth
    refine("--overwrite", output="labels")
    assert Path("labels/3.png").read_bytes() != truth


@pytest.mark.parametrize("numbers", [(1, 2, 3), (0, 1, 2)])
def test_shards_cover_the_batch_once(numbers):
    for number in numbers:
        assert " 0 up to date" in refine("--shard", f"{number}/3")
    assert "5 up to date" in refine()


def test_a_list_selects_files():
    Path("val.txt").write_text("3\n1\n")
    refine("--list", "val.txt")
    assert sorted(contents("out")) == ["1.png", "3.png"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_full_disk_ends_the_batch_and_the_next_run_finishes(monkeypatch, recwarn, jobs):
    def fill_up(path, content):
        path.write_bytes(content[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "_save", fill_up)
        assert "0.png: cannot be written (No space left" in refusal("-j", jobs)
    assert not contents("out")
    assert not recwarn
    assert "5 written" in refine()


needs_fork = pytest.mark.skipif(not CAN_FORK, reason="needs fork")
MANY = [Pair(str(number)) for number in range(40)]


@needs_fork
def test_a_dead_worker_process_is_reported():
    with pytest.raises(ChildProcessError, match="a worker died"):
        list(Batch(jobs=2).map(lambda pair: pair.stem == "9" and os._exit(1), MANY, processes=True))


@needs_fork
@pytest.mark.parametrize("processes", [True, False])
def test_notes_come_back_in_order_from_wherever_the_files_ran(processes):
    def job(pair, threads):
        return Noted({"text": (b"text", ".txt")}, (pair.stem, os.getpid()))

    notes = Batch(jobs=2).make(job, MANY, {"text": Path("texts")}, {}, processes=processes)
    stems, pids = zip(*notes.values(), strict=True)
    assert list(stems) == [pair.stem for pair in notes] == [pair.stem for pair in MANY]
    assert {pid != os.getpid() for pid in pids[1:]} == {processes}


@needs_fork
def test_forks_write_what_one_core_does_and_report_failures():
    save_scenes(12)
    Path("scores/7.npy").write_bytes(b"")
    for jobs in "13":
        assert "7.npy: the file is empty" in refine("-j", jobs, output=jobs, status=1)
    assert len(contents("1")) == 11
    assert contents("1") == contents("3")


@needs_fork
def test_forks_find_what_is_due_and_mark_it(monkeypatch):
    monkeypatch.setattr("spcrf_cli.running.batch.MANY_RECORDS", 1)
    save_scenes(9)
    refine("--model=densecrf")
    save("scores/3.npy", scene(20)[1])
    Path("scores/7.npy").write_bytes(b"")
    assert "1 written, 7 up to date" in refine("--model=densecrf", "-j", 2, status=1)
    assert stale() == "7"


def test_spare_cores_go_to_the_files_that_remain():
    given = []

    def job(pair, threads):
        given.append(threads)
        return {"note": (b"text", ".txt")}

    for stems in "ab", "abc":
        Batch(jobs=4).make(job, list(map(Pair, stems)), {"note": Path("notes")}, {})
    assert given == [2, 2, 4]


def test_the_output_mirrors_the_scores_names():
    stems = ["deep/er/a b.v2", "猫", unicodedata.normalize("NFD", "café")]
    for stem in stems:
        save(f"images/{unicodedata.normalize('NFC', stem)}.PNG", scene()[0])
        save(f"scores/{stem}.npy", scene()[1])
    refine()
    assert {f"{stem}.png" for stem in stems} < contents("out").keys()


@pytest.mark.parametrize("mask_format", ["palette", "tiff"])
def test_a_mask_given_as_input_survives(mask_format):
    refine()
    before = contents("out")
    command = "refine", "images/0.png", "out/0.png", "-o", "out", "--mask-format", mask_format
    assert "its input" in run(*command, status=1)
    assert contents("out") == before


def test_a_mistyped_call_leaves_only_the_results_of_changed_inputs_stale():
    refine()
    before = contents("out")
    save("scores/1.npy", scene(9)[1])
    assert "4 from an earlier run, kept" in refine("--bands", 7, status=1)
    assert (contents("out"), stale()) == (before, "1")
    assert "4 up to date" in refine()
    assert not stale()


def test_evaluate_refuses_a_stale_mask_until_its_settings_return():
    save("images/1.png", scene()[0][..., 0])
    refine()
    shutil.copytree("out", "truth")
    refine("--bands", 2, status=1)
    refine("--bands", 7, status=1)  # a mistyped call clears no mark
    assert stale() == "1"
    for prediction in "out", "out/1.png":
        assert "1.png: it is stale" in run("evaluate", prediction, "--truth=truth", status=1)
    assert "4 written, 1 up to date" in refine()
    assert not stale()


def test_no_command_builds_on_a_stale_result():
    run("segment", "images", "-o", "layer")
    good = Path("images/1.png").read_bytes()
    Path("images/1.png").write_bytes(good[:50])
    run("segment", "images", "-o", "layer", status=1)
    save("images/1.png", scene()[0][::-1])
    assert "1.png: it is stale" in refusal("--segments", "layer", "--model", "dense-ho")


def test_a_full_disk_still_lets_results_be_marked_as_stale(monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    refine()
    monkeypatch.setattr(Path, "write_text", fill_up)
    assert "5 stale" in refine("--iterations", 1, status=1)
    assert stale() == "01234"


def test_a_mask_corrected_since_is_not_stale():
    refine()
    Path("scores/1.npy").write_bytes(b"")
    refine(status=1)
    save("out/1.png", scene()[2])
    assert "stale" not in refine(status=1)


def test_a_run_that_is_stopped_leaves_the_rest_stale(monkeypatch):
    def stop_at_2(path, content, save=outputs._save):
        if path.name.startswith("2"):
            raise KeyboardInterrupt
        save(path, content)

    refine()
    monkeypatch.setattr(outputs, "_save", stop_at_2)
    refine("--iterations", 1, "-j", 1, status=1)
    assert (len(contents("out")), stale()) == (5, "234")


def test_of_files_that_cannot_be_paired_the_changed_ones_leave_a_stale_mask():
    refine()
    save("scores/0.npy", scene(9)[1])
    for stem in "01":
        save(f"images/{stem}.bmp", scene()[0])
    refine(status=1)
    assert (len(contents("out")), stale()) == (5, "0")


@pytest.mark.parametrize("change", ["move", "copy", "chmod", "save again"])
def test_a_project_stays_up_to_date_wherever_it_goes(change, monkeypatch, tmp_path_factory):
    refine("--probabilities", "p")
    before, new = contents("."), tmp_path_factory.mktemp("elsewhere") / "project"
    if change == "move":
        monkeypatch.chdir(Path.cwd().rename(new))
    elif change == "copy":
        monkeypatch.chdir(shutil.copytree(".", new, copy_function=shutil.copy))
    for path in map(Path, before):
        if change == "chmod":
            path.chmod(0o664)
        elif change == "save again":
            path.write_bytes(path.read_bytes())
    refine("--bands", 7, status=1)
    assert (contents("."), stale()) == (before, "")
    assert "0 written, 5 up to date" in refine("--probabilities", "p")
    assert str(Path.cwd()) not in Path("out/.spcrf/0.mask.json").read_text()


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_no_bad_link_or_file_ends_a_batch():
    Path("scores/self").symlink_to("self")
    Path("images/up").symlink_to("..")
    Path("scores/0.npy").unlink()
    Path("scores/0.npy").symlink_to("0.npy")
    Path("images/1.png").unlink()
    Path("images/1.png").symlink_to("gone.png")
    Path("scores/2.npy").unlink()
    os.mkfifo("scores/2.npy")
    Path("out/3.png").mkdir(parents=True)
    assert "4 failed" in refine("--overwrite", status=1)
    assert list(contents("out")) == ["4.png"]


def test_a_folder_that_cannot_be_listed_is_one_failure(monkeypatch):
    def scandir(path, scan=os.scandir):
        if Path(path).name == "private":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scan(path)

    Path("scores/private").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert "private: Permission denied" in refine(status=1)
    assert len(contents("out")) == 5


def test_a_file_that_exhausts_the_memory_is_one_failure(monkeypatch):
    def open_pair(reader, pair, open_pair=Reader.open):
        if pair.stem == "0":
            raise MemoryError
        return open_pair(reader, pair)

    monkeypatch.setattr(Reader, "open", open_pair)
    assert "0.npy: out of memory" in refine(status=1)
    assert len(contents("out")) == 4


def test_the_output_is_a_folder_and_not_a_file():
    assert "name a folder" in refine(output="mask.png", status=2)


def test_a_list_may_keep_the_ending_that_pairing_drops():
    for path in list(Path("images").iterdir()):
        path.rename(path.with_stem(f"{path.stem}_rgb"))
    Path("list.txt").write_text("1_rgb.png\n2_rgb\n3")
    refine("--list", "list.txt")
    assert sorted(contents("out")) == ["1.png", "2.png", "3.png"]


def test_folders_with_no_name_in_common_show_an_example():
    Path("images").rename("spare")
    save("images/city/x.png", scene()[0])
    assert "images has city/x, not 0" in refine(status=1)
