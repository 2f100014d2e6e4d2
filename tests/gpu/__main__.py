"""`make gpu-check`: check the engine cuda on a card, and time it. It needs no pytest.

With TRITON_INTERPRET=1, the checks run on a pretended card, and nothing is timed. Arguments choose
the parts whose names contain them. Each part has a process of its own, since a faulty kernel spoils
all later work in one.
"""

import multiprocessing
import os
import sys
import time
import traceback
from functools import partial
from importlib.util import find_spec

import torch

import spcrf
from benchmarks import gpu as benchmark
from spcrf.backends.cuda import CudaBackend
from spcrf.cuda.device import INTERPRETED
from spcrf.cuda.network import forward_on
from spcrf.judge import runtime
from tests import conformance
from tests.gpu import checks
from tests.scenes import blobs

MOST_PROCESSES, MOST_SECONDS = 8, 900 if INTERPRETED else 120
CHECKS = {name: partial(lambda f, _: f("cuda"), f) for name, f in conformance.CHECKS.items()}
CHECKS |= checks.CHECKS
PARTS = {"the card": benchmark.describe} | CHECKS | benchmark.PARTS


def attempt(name):
    """Return whether a part passed, and what it has to say."""
    try:
        return True, PARTS[name](CudaBackend.find_device())
    except spcrf.InputError as error:
        return False, str(error) if name == "the card" else traceback.format_exc()
    except Exception:
        return False, traceback.format_exc()


def failures_among(names, processes):
    failures, deadline = 0, time.monotonic() + MOST_SECONDS
    with multiprocessing.get_context("fork").Pool(processes, maxtasksperchild=1) as pool:
        for name, job in [(name, pool.apply_async(attempt, [name])) for name in names]:
            try:
                passed, note = job.get(max(deadline - time.monotonic(), 0))
            except multiprocessing.TimeoutError:
                passed, note = False, f"it crashed, or had not finished after {MOST_SECONDS} s"
            print("ok    " if passed else "FAILED", f"{name}: {note}" if note else name, flush=True)
            failures += not passed
    return failures


def main(words):
    torch.set_num_threads(1)  # PyTorch's threads would not survive a fork, nor would CUDA.
    if not find_spec("onnxruntime"):
        runtime._on_cpu = partial(forward_on, torch.device("cpu"))
    if INTERPRETED:
        from tests.gpu import pretend

        pretend.install()
    elif failures_among(["the card"], 1):
        return 1
    for classes in 3, 8:  # Numba compiles once, for all the parts.
        spcrf.refine(*blobs(classes=classes)[:2], model="balanced")

    def chosen(names):
        return [name for name in names if not words or any(word in name for word in words)]

    failures = failures_among(chosen(CHECKS), min(len(os.sched_getaffinity(0)), MOST_PROCESSES))
    if not INTERPRETED:
        failures += failures_among(chosen(benchmark.PARTS), 1)
    print(f"{failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
