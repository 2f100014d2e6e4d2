import os
import threading
import time

import pytest

from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.running import memory
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.forks import CAN_FORK


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    monkeypatch.setattr(memory, "ALWAYS_FREE", 0)
    monkeypatch.setattr(memory, "budget", lambda: 100)


def test_threads_are_cut_to_what_fits():
    with memory.reserve(lambda threads: 30 * threads, 8) as threads:
        assert threads == 3


def test_a_file_waits_until_it_fits():
    admitted = threading.Event()

    def larger_than_all_memory():
        with memory.reserve(lambda _: 500):
            admitted.set()

    with memory.reserve(lambda _: 60), memory.reserve(lambda _: 40):
        threading.Thread(target=larger_than_all_memory).start()
        assert not admitted.wait(0.05)
    assert admitted.wait(30)


def test_limits_of_enclosing_control_groups(tmp_path):
    for name, text in {
        "proc/self/cgroup": "4:memory:/docker\n0::/slurm/job/step\n",
        "sys/fs/cgroup/memory/docker/memory.limit_in_bytes": "3000\n",
        "sys/fs/cgroup/slurm/job/step/memory.max": "max\n",
        "sys/fs/cgroup/slurm/job/memory.max": "2000\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.group_limits(tmp_path) == [3000, 2000]
    assert memory.group_limits(tmp_path / "no such system") == []


@pytest.mark.skipif(not CAN_FORK, reason="needs fork")
def test_forks_share_one_budget(monkeypatch, tmp_path):
    def work(pair):
        with memory.reserve(lambda _: 60):
            (tmp_path / "busy").mkdir()  # It fails if another file is in work.
            time.sleep(0.005)
            (tmp_path / "busy").rmdir()
        return os.getpid()

    monkeypatch.setattr(memory, "FORK_BYTES", 1)
    batch = Batch(jobs=3)
    pids = [pid for _, pid in batch.map(work, [Pair("a")] * 30, processes=True)]
    assert (len(pids), batch.failures) == (30, [])
    assert os.getpid() not in pids[1:]
