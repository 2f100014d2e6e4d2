"""A real Dask scheduler and its workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.running.batch import Batch
from tests.cli.helpers import contents, refine, save_scenes, start, wait_for

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.fixture
def cluster(extra, tmp_path):
    extra("distributed")
    (home := tmp_path / "cluster").mkdir()
    environment = os.environ | {
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
        "DASK_TEMPORARY_DIRECTORY": str(home),
    }
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as processes:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", "at"]
            process = subprocess.Popen(command, cwd=home, env=environment)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--port", "0")
        workers = [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: (home / "at").exists() and (home / "at").read_text().endswith("}"))
        address = json.loads((home / "at").read_text())["address"]
        with extra("distributed").Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def test_a_batch_outlives_a_worker_and_reports_a_lost_scheduler(cluster):
    save_scenes(60)
    refine(output="local")
    command = "refine", "images", "scores", "--scheduler", cluster.address, "-o"
    with start(*command, "out") as process:
        wait_for(lambda: any(Path("out").glob("*.png")))
        cluster.workers[0].kill()
        assert len(contents("out")) < 60
        assert "60 written" in process.communicate(timeout=60)[1]
    assert contents("out") == contents("local")

    with start(*command, "slow", "--iterations", 1000) as process:
        wait_for(lambda: any(Path("slow").glob("*.png")))
        cluster.scheduler.kill()
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 1, message
    assert message.endswith("Error: the Dask scheduler has gone; start it, and run again\n")
    assert "Traceback" not in message, message


def test_a_file_that_kills_its_workers_is_reported(cluster):
    batch = Batch(scheduler=cluster.address)
    assert not list(batch.map(lambda pair: os._exit(1), [Pair("huge")]))
    assert batch.failures == ["huge: its workers died; give them more memory, and run again"]


def test_an_address_where_nothing_answers(extra, monkeypatch):
    extra("distributed")
    monkeypatch.setattr("spcrf_cli.running.cluster.CONNECT_SECONDS", 0.2)
    save_scenes(1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unused.getsockname())
        assert "no Dask scheduler" in refine("--scheduler", address, status=2)
