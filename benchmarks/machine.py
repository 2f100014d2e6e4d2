"""The engine against the machine: other instruction sets, compile time, and memory bandwidth."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import spcrf
from benchmarks.datasets import samples
from benchmarks.densecrf import HEADER, compare
from benchmarks.harness import print_table, seconds, timed
from benchmarks.reference import PARAMETER_SETS
from spcrf.engine import Accuracy, Lattice, Term, Unary, chunks, mean_field

STEP = 10
TARGETS = {
    "this CPU": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
    "generic": {"NUMBA_CPU_NAME": "generic"},
}


def run(data: Path) -> None:
    header = ("Target", *HEADER[1:], "Default model, ms", "Compiling: first image, s", "In all, s")
    print_table("Compiled for other CPUs", header, (on_target(data, name) for name in TARGETS))
    header = ("Labels", "ns a pixel and iteration", "Least bytes a pixel", "GB/s", "Machine's GB/s")
    rows = (bandwidth(data, labels) for labels in (4, 8, 21))
    print_table("A full iteration against memory", header, rows)


def on_target(data: Path, name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = os.environ | TARGETS[name] | {"NUMBA_CACHE_DIR": empty_cache}
        command = [sys.executable, "-m", "benchmarks.machine", str(data)]
        return [name, *json.loads(subprocess.check_output(command, env=environment))]


def measure_this_target(data: Path) -> list[object]:
    photographs = list(samples(data / "voc_test", step=STEP))
    cold, warm = np.array(
        [[timed(spcrf.refine, s.image, s.logits)[0] for s in photographs] for _ in range(2)]
    )
    jobs = ((s.image, s.full_size_logits()) for s in photographs)
    ratios = compare("", next(iter(PARAMETER_SETS)), jobs)[1:]
    return [*ratios, 1e3 * warm.mean(), cold[0] - warm[0], cold.sum() - warm.sum()]


def bandwidth(data: Path, labels: int) -> tuple[object, ...]:
    """Time iterations without shortcuts, and count the bytes that each must read or write once."""
    elapsed = pixels = traffic = 0
    for image, logits, truth in samples(data / "voc_test", step=STEP):
        unary = Unary(logits[:labels], truth.shape)
        smooth = Lattice.for_image(truth.shape, (1, 1))
        terms = [Term(smooth, 3), Term(Lattice.for_image(truth.shape, (67, 67), image, 3), 4)]
        long, short = seconds(
            *(
                lambda n=n, u=unary, t=terms: mean_field(u, t, n, accuracy=Accuracy.EXACT)
                for n in (12, 2)
            )
        )
        elapsed += (long - short) / 10
        pixels += truth.size
        # Each chunk of labels reads the lattices, and then reads and writes their vertices.
        # Logits are read, and Q is read and written.
        vertices = sum(term.route().size for term in terms)
        traffic += sum(term.lattice.nbytes for term in terms) * len(chunks.empty(labels, 1))
        traffic += 4 * labels * (3 * truth.size + 2 * vertices)
    source, target = np.ones((2, 1 << 26), np.float32)
    (copying,) = seconds(lambda: np.copyto(target, source))
    limit = 2 * source.nbytes / copying / 1e9
    return labels, 1e9 * elapsed / pixels, traffic // pixels, traffic / elapsed / 1e9, limit


if __name__ == "__main__":
    print(json.dumps(measure_this_target(Path(sys.argv[1]))))
