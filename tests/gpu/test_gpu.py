"""The engine cuda with no card: in Triton's interpreter, and through its compiler.

Triton settles which of the two it is when it is imported, so each has a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spcrf
from spcrf.backends.cuda import CudaBackend
from spcrf.models.model import Facts
from spcrf.refining import set_up
from spcrf.refining.tiling import tile_pixels
from tests.scenes import blobs

# What spcrf or its tests need, but neither a PyTorch image, Numba nor scikit-image brings.
NOT_STOCK = """click h5py imagecodecs joblib matplotlib nibabel onnxruntime psutil pycocotools
pytest rasterio tqdm xxhash"""
GPU_CHECK = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({NOT_STOCK.split()}))
runpy.run_module("tests.gpu", run_name="__main__", alter_sys=True)
"""


@pytest.fixture
def python(extra):
    extra("triton")

    def run(*arguments, **environment):
        command, root = [sys.executable, *map(str, arguments)], Path(__file__).parents[2]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=root, env=os.environ | environment, **options)
        return done.returncode, done.stdout

    return run


@pytest.fixture
def command(tmp_path):
    for folder in "images", "scores":
        (tmp_path / folder).mkdir()
    for seed in range(3):
        image, logits, _ = blobs(seed=seed)
        Image.fromarray(image).save(tmp_path / f"images/{seed}.png")
        np.save(tmp_path / f"scores/{seed}.npy", logits)
    paths = tmp_path / "images", tmp_path / "scores", "-o", tmp_path / "masks"
    return "-m", "spcrf_cli", "refine", *paths, "--engine", "cuda", "--model", "densecrf"


def test_every_check_passes_in_the_interpreter_with_only_stock_packages(python):
    status, output = python("-c", GPU_CHECK, TRITON_INTERPRET="1")
    assert status == 0, output
    assert "ok     the model learned" in output


def test_every_kernel_compiles_for_ampere_and_hopper(python, tmp_path):
    status, output = python("-m", "tests.gpu.compiling", TRITON_CACHE_DIR=str(tmp_path))
    assert status == 0, output
    kernels = "embed", "link", "splat", "blur", "slice_into", "_update"
    assert set(output.splitlines()) == {f"sm_{n} {name}" for n in (80, 90) for name in kernels}


def test_the_command_s_threads_share_the_engine(python, command, tmp_path):
    status, output = python(*command, "--iterations", 2, "-j", 2, TRITON_INTERPRET="1")
    assert status == 0, output
    for seed in range(3):
        expected = spcrf.refine(*blobs(seed=seed)[:2], model="densecrf", iterations=2).labels
        assert np.mean(np.asarray(Image.open(tmp_path / f"masks/{seed}.png")) == expected) > 0.999


def test_with_no_gpu_the_command_stops_before_it_writes(python, command, tmp_path):
    status, output = python(*command, CUDA_VISIBLE_DEVICES="")
    assert status == 2
    assert output.startswith("Error: the engine cuda needs an NVIDIA GPU, but ")
    assert output.endswith("or give --engine numba\n")
    assert not (tmp_path / "masks").exists()


def test_without_triton_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(spcrf.InputError, match=r"pip install 'spcrf\[cuda\]'"):
        spcrf.refine(*blobs()[:2], engine="cuda")


def test_photographs_are_tiled_as_on_the_cpu_but_volumes_are_cut_smaller():
    plan = set_up().plan(Facts())
    for classes in 2, 21, 150:
        assert CudaBackend.most_pixels(plan, 2, classes, 3) > 640 * 480
    assert CudaBackend.most_pixels(plan, 2, 21, 3) >= tile_pixels(2, 21)
    assert CudaBackend.most_pixels(plan, 3, 2, 1) < tile_pixels(3, 2, 1)
