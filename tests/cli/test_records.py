import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from spcrf import InputError
from spcrf_cli.running import recipes
from spcrf_cli.running.outputs import Output, sweep
from spcrf_cli.running.recipes import Recipe

OLD, NEW = Recipe.of({"weight": 1}), Recipe.of({"weight": 2})


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path / "out", "in/a.b", "mask")


def test_current_only_for_its_recipe_and_content(output):
    assert not output.record().confirm(OLD)
    path = output.write(b"old", ".png", OLD)
    assert (output.record().confirm(OLD), output.record().confirm(NEW)) == (True, False)
    path.unlink()
    assert not output.record().confirm(OLD)


def test_a_recipe_notices_a_copy_that_keeps_size_and_time(tmp_path):
    (path := tmp_path / "a.npy").write_bytes(b"1")
    before, status = Recipe.of({}, [path]).as_json(tmp_path), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock may be coarse
        path.write_bytes(b"2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not Recipe.of({}, [path]).has_inputs_of(before)


def test_a_copied_folder_is_still_ours(output, tmp_path):
    output.write(b"old", ".png", OLD)
    shutil.copytree(output.folder, tmp_path / "copy", copy_function=shutil.copy)
    assert Output(tmp_path / "copy", output.stem, output.role).record().confirm(OLD)


def test_an_edited_file_is_no_longer_ours(output):
    path = output.write(b"old", ".png", OLD)
    path.write_bytes(b"corrected by hand")
    with pytest.raises(InputError, match="--overwrite"):
        output.write(b"new", ".png", NEW)
    assert path.read_bytes() == b"corrected by hand"
    output.write(b"new", ".png", NEW, overwrite=True)
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("record", ["", "[]", '{"format": 99}', "\xff"])
def test_an_unreadable_record_claims_nothing(output, record):
    output.write(b"old", ".png", OLD)
    output.record_path.write_text(record)
    assert not output.record().confirm(OLD)
    with pytest.raises(InputError, match="--overwrite"):
        output.check(".png")


def test_a_record_of_the_first_release_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/records_v1", tmp_path / "masks")
    output = Output(tmp_path / "masks", "a", "mask")
    stored, record = json.loads(output.record_path.read_bytes()), output.record()
    assert (record.files, record.stale) == (stored["files"], False)
    assert record.recipe == stored["recipe"] | {
        "inputs": [
            {"path": each["path"], "stat": [each["size"], *each["times"]], "xxh3": None}
            for each in stored["recipe"]["inputs"]
        ]
    }
    assert record.own_paths() == [tmp_path / "masks/a.png"]
    assert output.write(b"new", ".png", NEW).read_bytes() == b"new"


def test_a_first_release_record_knows_its_inputs_by_their_times(output, tmp_path):
    (path := tmp_path / "a.npy").write_bytes(b"1")
    output.write(b"old", ".png", OLD)
    status, content = path.stat(), json.loads(output.record_path.read_bytes())
    times = [status.st_mtime_ns, status.st_ctime_ns]
    content["recipe"]["inputs"] = [{"path": str(path), "size": 1, "times": times}]
    output.record_path.write_text(json.dumps(content | {"format": 1}))
    assert not output.record().has_outlived_inputs()
    os.utime(path, (0, 0))
    assert output.record().has_outlived_inputs()


def test_an_input_is_read_again_only_once_after_its_times_change(output, tmp_path, monkeypatch):
    (path := tmp_path / "a.npy").write_bytes(b"1")
    output.write(b"old", ".png", OLD.with_inputs([path]))
    os.utime(path, (0, 0))
    assert output.record().confirm(OLD.with_inputs([path]))
    monkeypatch.setattr(recipes.hashlib, "file_digest", None)
    assert output.record().confirm(OLD.with_inputs([path]))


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
    assert output.record().stale_paths() == [path] * renames
    assert not output.record().confirm(NEW)
    assert list(output.folder.rglob("*.part"))
    sweep([output.place], [output])
    output.write(b"new", ".png", NEW)
    assert output.record().confirm(NEW)
    assert not list(output.folder.rglob("*.part"))


def test_identical_runs_may_overlap(tmp_path):
    outputs = [Output(tmp_path, str(index), "mask") for index in range(100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: each.write(b"same", ".png", NEW), np.repeat(outputs, 4)))
    assert all(output.record().confirm(NEW) for output in outputs)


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
        Output.at(tmp_path / "pipe").check()
