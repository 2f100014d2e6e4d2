"""Small scenes on disk, and ways to run the command on them."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.main import cli

HEIGHT, WIDTH, EDGE = 24, 36, 14


def scene(seed=0):
    """Return an RGB image, logits for 3 classes that miss its edges by a pixel, and the truth."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((HEIGHT, WIDTH), np.uint8)
    truth[:, EDGE:] = 1
    truth[:10, EDGE + 10 :] = 2
    colors = np.array([[20, 30, 40], [200, 90, 110], [120, 240, 220]])
    image = (colors[truth] + rng.integers(0, 3, (HEIGHT, WIDTH, 3))).astype(np.uint8)
    shifted = np.pad(truth, ((0, 0), (1, 0)), "edge")[:, :-1]
    logits = np.eye(3)[shifted].transpose(2, 0, 1) * 2 - 1 + rng.normal(0, 0.05, (3, HEIGHT, WIDTH))
    return image, logits.astype(np.float32), truth


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=0)


def save(path, array, **options):
    """Save an array as .npy or as a picture, making its folder."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, array)
    else:
        Image.fromarray(array).save(path, **options)
    return path


def save_scenes(count):
    for seed in range(count):
        image, logits, _ = scene(seed)
        save(f"images/{seed}.png", image)
        save(f"scores/{seed}.npy", logits)


def run(*arguments, status=0):
    """Run the command in this process, and return what it wrote to stderr."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert not result.stdout
    assert "fault in spcrf" not in result.stderr
    return result.stderr


def refine(*options, status=0, output="out"):
    return run("refine", "images", "scores", "-o", output, *options, status=status)


def refined(*options, name="a.png"):
    refine(*options)
    return read_mask(Path("out", name))


def refusal(*options, status=1):
    """Return the one line with which a quiet `refine` fails."""
    lines = refine("-q", *options, status=status).splitlines()
    (line,) = (each for each in lines if "stale from an earlier run" not in each)
    return line


def start(*arguments, **options):
    """Start the command as a process of its own."""
    command = [sys.executable, "-m", "spcrf_cli", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if ".spcrf" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if path.is_file()}
