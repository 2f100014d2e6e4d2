"""Real processes, stopped at any moment."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spcrf_cli.main import cli
from tests.cli.helpers import contents, refine, save_scenes, start, wait_for

pytestmark = [
    pytest.mark.usefixtures("workdir"),
    pytest.mark.skipif(os.name != "posix", reason="needs fork and signals"),
]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_twenty_kills_end_in_the_masks_of_an_unbroken_run(rng):
    save_scenes(12)
    variants = ("--iterations=0", "--probabilities"), ("--iterations=5", "--probabilities")
    for name, options in zip("01", variants, strict=True):
        refine(*options, name, output=name)
    wholes = [contents("0"), contents("1")]
    assert wholes[0] != wholes[1]

    interrupted = 0
    for kill in range(20):  # Alternate settings, so that each run has older files to replace.
        options = *variants[kill % 2], "out"
        arguments = ["refine", "images", "scores", "-o", "out", "-q", "-j", "2", *options]
        watched = Path(f"out/{sorted(map(str, range(12)))[rng.integers(6)]}.npy")
        before = watched.exists() and watched.read_bytes()
        # A fork has the kernels loaded already, so the kill lands in the work, not the start-up.
        process = multiprocessing.get_context("fork").Process(target=cli, args=[arguments])
        process.start()
        wait_for(lambda path=watched, old=before: path.exists() and path.read_bytes() != old)
        time.sleep(rng.uniform(0, 0.003))
        process.kill()
        process.join()
        for name, content in contents("out").items():
            assert content in (wholes[0][name], wholes[1][name])
        interrupted += contents("out") != wholes[kill % 2]
        refine(*options)
        assert contents("out") == wholes[kill % 2]
        assert not list(Path("out").rglob("*.part"))
    assert interrupted


def test_ctrl_c_stops_the_batch():
    save_scenes(50)
    command = "refine", "images", "scores", "-o", "out", "-j", 2, "--iterations", 1000
    with start(
        *command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for(lambda: any(Path("out").glob("*.png")))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == -signal.SIGINT
    assert len(contents("out")) < 50


ENDLESS_BATCH = """
import signal, time
from spcrf_cli.running.batch import Batch, Pair
signal.signal(signal.SIGINT, signal.SIG_DFL)
def work(pair):
    time.sleep(0.01)
for _ in Batch(jobs=2).map(work, [Pair("a")] * 10_000, processes=True):
    print(flush=True)
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_worker_processes_end_quietly_with_the_command(name):
    command, pipe = [sys.executable, "-c", ENDLESS_BATCH], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe) as process:
        for _ in "ab":  # The first file is the command's own.
            process.stdout.readline()
        process.send_signal(signal.Signals[name])
        _, errors = process.communicate(timeout=30)  # The pipes stay open while any worker lives.
    assert (process.returncode, errors) == (-signal.Signals[name], b"")
