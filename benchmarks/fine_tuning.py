"""`spcrf.train` on the first half of a data set, against the shipped weights on the second.

python -m benchmarks.fine_tuning DATA drive --threads 1
"""

import argparse
from collections.abc import Collection
from pathlib import Path

import spcrf
from benchmarks import accuracy, harm
from benchmarks.harness import print_table, timed

SETS = ("camvid", "drive")


def row(case: accuracy.Case, threads: int) -> list[object]:
    samples = list(case.samples())
    seen, unseen = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    options = {"void": case.void, "threads": threads, **case.options}
    seconds, training = timed(spcrf.train, *zip(*seen, strict=True), **options)
    contenders = {"Input": {"iterations": 0}, "Shipped": {}, "Tuned": {"weights": training.weights}}
    results = accuracy.measure(case._replace(samples=lambda: unseen), contenders)
    return [case.name, seconds / 60, *(each[f] for f in accuracy.FIGURES for each in results)]


def run(data: Path, sets: Collection[str] = SETS, threads: int = 2) -> None:
    columns = ("input", "shipped", "fine-tuned")
    print_table(
        f"Fine-tuning with threads={threads}",
        ["Set", "Minutes", *(f"{f}, {c}" for f in accuracy.FIGURES.values() for c in columns)],
        (row(c, threads) for c in (*accuracy.cases(data), *harm.cases(data)) if c.name in sets),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fine-tune on half of a data set.")
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--threads", type=int, default=2)
    run(**vars(parser.parse_args()))
