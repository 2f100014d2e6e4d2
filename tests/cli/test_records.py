import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from spcrf import InputError
from spcrf_cli.running.records import Output, recipe, sweep

OLD, NEW = recipe([], {"weight": 1}), recipe([], {"weight": 2})


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path / "out", "in/a.b", "mask")


def test_current_only_for_its_recipe_and_content(output):
    assert not output.is_current(OLD)
    path = output.write(b"old", ".png", OLD)
    assert (output.is_current(OLD), output.is_current(NEW)) == (True, False)
    path.unlink()
    assert not output.is_current(OLD)


def test_a_recipe_notices_a_copy_that_keeps_size_and_time(tmp_path):
    (path := tmp_path / "a.npy").write_bytes(b"1")
    before, status = recipe([path], {}), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock may be coarse
        path.write_bytes(b"2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert recipe([path], {}) != before


def test_a_copied_folder_is_still_ours(output, tmp_path):
    output.write(b"old", ".png", OLD)
    shutil.copytree(output.folder, tmp_path / "copy", copy_function=shutil.copy)
    assert Output(tmp_path / "copy", output.stem, output.role).is_current(OLD)


def test_an_edited_file_is_no_longer_ours(output):
    path = output.write(b"old", ".png", OLD)
    path.write_bytes(b"corrected by hand")
    output.discard()
    with pytest.raises(InputError, match="--overwrite"):
        output.write(b"new", ".png", NEW)
    assert path.read_bytes() == b"corrected by hand"
    output.write(b"new", ".png", NEW, overwrite=True)
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("record", ["", "[]", '{"format": 99}', "\xff"])
def test_an_unreadable_record_claims_nothing(output, record):
    output.write(b"old", ".png", OLD)
    output.record_path.write_text(record)
    assert not output.is_current(OLD)
    with pytest.raises(InputError, match="--overwrite"):
        output.check(".png")


def test_a_record_of_the_first_release_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/records_v1", tmp_path / "masks")
    output = Output(tmp_path / "masks", "a", "mask")
    assert output.is_current(json.loads(output.record_path.read_bytes())["recipe"])
    assert output.paths() == [tmp_path / "masks/a.png"]
    assert output.write(b"new", ".png", NEW).read_bytes() == b"new"


def test_a_new_extension_retires_the_old_file(output):
    old = output.write(b"old", ".png", OLD)
    assert output.write(b"new", ".tif", NEW).exists()
    assert not old.exists()


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_between_any_two_steps_is_recovered(output, monkeypatch, renames):
    path, allowed, replace = output.write(b"old", ".png", OLD), iter(range(renames)), Path.replace

    def dying(source, target):
        if next(allowed, None) is None:
            raise SystemExit
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # a killed process tidies nothing
        with pytest.raises(SystemExit):
            output.write(b"new", ".png", NEW)
    assert path.read_bytes() == b"old"
    assert not output.is_current(NEW)
    assert list(output.folder.rglob("*.part"))
    sweep([output])
    output.write(b"new", ".png", NEW)
    assert output.is_current(NEW)
    assert not list(output.folder.rglob("*.part"))


def test_identical_runs_may_overlap(tmp_path):
    outputs = [Output(tmp_path, str(index), "mask") for index in range(100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: each.write(b"same", ".png", NEW), np.repeat(outputs, 4)))
    assert all(output.is_current(NEW) for output in outputs)


def test_arrays_are_saved_as_npy(output, rng):
    array = rng.random((3, 4, 5), np.float32).T
    np.testing.assert_array_equal(np.load(output.write(array, ".npy")), array)


def test_a_chosen_name_may_be_a_link_but_not_a_pipe(tmp_path):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    Output.at(link).write(b"text")
    assert link.is_symlink()
    assert link.read_bytes() == b"text"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        Output.at(tmp_path / "pipe")
