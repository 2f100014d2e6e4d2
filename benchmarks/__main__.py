"""Run the named benchmarks, or all of them, on a folder of data sets."""

import argparse
import importlib
import platform
from importlib.metadata import version
from pathlib import Path

import joblib
from llvmlite.binding import get_host_cpu_name


def benchmark_names() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [module.stem for module in modules if "\ndef run(" in module.read_text("utf-8")]


def main() -> None:
    known = benchmark_names()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds voc_test, camvid and so on")
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    arguments = parser.parse_args()
    if not (arguments.data / "voc_test").is_dir():
        parser.error(f"{arguments.data} has no voc_test folder; see docs/speed.md for the layout")
    chosen = [name.partition(":")[::2] for name in arguments.names or known]
    if unknown := {name for name, _ in chosen} - set(known):
        parser.error(f"no benchmark is called {unknown.pop()}; choose from {', '.join(known)}")

    print(
        f"{get_host_cpu_name()}, {joblib.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, Numba {version('numba')}"
    )
    for name, parts in chosen:
        module = importlib.import_module(f"benchmarks.{name}")
        module.run(arguments.data.resolve(), *[parts.split(",")] * bool(parts))


if __name__ == "__main__":
    main()
