"""Compile the kernels for real cards with none at hand: `python -m tests.gpu.compiling`.

The interpreter accepts code that the compiler does not. Here the library makes its real calls, and
each launch is compiled in place of being run. With `all`, every shape of kernel is.
"""

import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

import spcrf
from spcrf.cuda import device as devices
from spcrf.torch import CRF
from tests.scenes import blobs

ARCHITECTURES = 80, 90
launch, compiled = JITFunction.run, {}


def compile_instead(self, *args, grid, warmup, **options):
    for number in ARCHITECTURES:
        driver = SimpleNamespace(
            get_current_device=lambda number=number: number,  # Triton keeps kernels by device.
            get_current_stream=lambda _: 0,
            get_current_target=lambda number=number: GPUTarget("cuda", number, 32),
        )
        triton.runtime.driver.set_active(driver)
        kernel = launch(self, *args, grid=grid, warmup=True, **options)
        if kernel.hash not in compiled:
            compiled[kernel.hash] = kernel
            assert kernel.asm["cubin"]
            # It must round as the CPU does.
            assert kernel.name != "embed" or "fma." not in kernel.asm["ptx"]
            print(f"sm_{number} {kernel.name}", flush=True)


def refine(model, shape=(16, 20), classes=3, bands=3):
    image, logits, _ = blobs(shape, classes, bands)
    options = {"spacing": (1,) * len(shape), "class_axis": "first", "bands": range(bands)}
    spcrf.refine(image, logits / 9, model=model, engine="cuda", iterations=2, **options)


def main(everything):
    JITFunction.run = compile_instead
    devices.find_device = lambda _: torch.device("cpu")
    torch.empty, torch.empty_like = torch.zeros, torch.zeros_like  # No kernel will fill them.

    refine("balanced")
    refine("densecrf", classes=21)
    refine("densecrf", (4, 6, 8), classes=8, bands=1)
    refine("densecrf", bands=8)
    scores = torch.zeros(1, 21, 8, 8, requires_grad=True)
    CRF(21, engine="cuda", iterations=1)(torch.zeros(1, 3, 8, 8), scores).sum().backward()
    for shape in [(16, 20), (4, 6, 8)] if everything else ():
        for bands, classes in np.ndindex(8, 3):
            for model in "densecrf", "balanced":
                refine(model, shape, (3, 8, 21)[classes], 1 + bands)


if __name__ == "__main__":
    main(everything="all" in sys.argv)
