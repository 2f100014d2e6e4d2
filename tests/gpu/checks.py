"""What the engine cuda must do beyond the conformance suite. Each check takes the device."""

import copy
import math
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import spcrf
from spcrf._shared.colors import Colors
from spcrf.backends.cuda import corner_counts
from spcrf.backends.numba import lattice_of
from spcrf.backends.scene import Scene
from spcrf.cuda import inference, limits
from spcrf.cuda.device import INTERPRETED, taking_turn
from spcrf.cuda.lattice import Lattice
from spcrf.engine import Normalization
from spcrf.judge.runtime import forward_with
from spcrf.judge.weights import shipped_weights
from spcrf.models.model import Facts
from spcrf.models.plans import Kernel
from spcrf.refining import set_up
from spcrf.torch import CRF
from tests.conformance import refusal
from tests.scenes import blobs

SAMPLES = Path(__file__).parents[2] / "sample_data"
QUICK = {"model": "densecrf", "iterations": 3}
CHECKS = {}


def check(function):
    CHECKS[function.__name__.replace("_s_", "'s_").replace("_", " ")] = function
    return function


def host(array):
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else array


def assert_like(found, expected, tolerance=1e-4):
    assert np.mean(host(found.labels) == expected.labels) > 0.999
    assert np.abs(host(found.probabilities) - expected.probabilities).mean() < tolerance
    np.testing.assert_equal(host(found.valid), expected.valid)


def assert_like_the_cpu(image, scores, **options):
    found = spcrf.refine(image, scores, engine="cuda", **options)
    assert_like(found, spcrf.refine(image, scores, **options))
    return found


@check
def filters_match_the_cpu_s_at_any_magnitude(device):
    rng = np.random.default_rng(0)
    for shape, bands, planes, size in [((9, 13), 3, 35, 1e-20), ((3, 5, 7), 11, 2, 1e20)]:
        colors = Colors(rng.integers(0, 30, (*shape, bands), np.uint8), rng.random(shape) < 0.8)
        scene, kernel = Scene(colors, (1,) * len(shape)), Kernel(4, 9)
        values = size * rng.normal(size=(planes, colors.valid.size)).astype(np.float32)
        with taking_turn(device):
            lattice = Lattice(scene.features(kernel), colors.valid, device)
            for how in (Normalization.SYMMETRIC, False), (Normalization.AFTER, True):
                found = lattice.filter(torch.from_numpy(values).to(device), *how)
                expected = lattice_of(scene, kernel).filter(values / np.float32(size), *how)
                assert_allclose(host(found) / size, expected, atol=1e-5)


@check
def tensors_choose_the_engine_and_results_stay_with_them(device):
    image, logits, _ = blobs((24, 32), classes=9)
    logits[3:] -= 12  # These are dropped, and read again for the probabilities.
    coarse = np.ascontiguousarray(logits[:, 1::2, 1::2])
    chances = torch.from_numpy(coarse).softmax(0)
    for scores, options in [
        (torch.from_numpy(coarse)[None].half(), {"class_axis": "first"}),
        (chances.permute(1, 2, 0), {"class_axis": "last"}),
        (1.01 * chances - 0.001, {"class_axis": "first"}),  # The host must mend these.
    ]:
        expected = spcrf.refine(image, scores, **QUICK, **options)
        there = scores.to(device, copy=True).requires_grad_()
        found = spcrf.refine(torch.from_numpy(image).to(device), there, **QUICK, **options)
        there.detach().zero_()  # The caller's buffer is free again.
        assert found.labels.device == found.probabilities.device == device
        assert not found.probabilities.requires_grad
        assert_like(found, expected)
    on_cpu = spcrf.refine(image, torch.from_numpy(logits).to(device), engine="numba", **QUICK)
    assert isinstance(on_cpu.labels, np.ndarray)


@check
def scores_that_are_not_finite_are_refused(device):
    image, logits, _ = blobs()
    logits[1, 7, 9] = np.nan
    with refusal("NaN"):
        spcrf.refine(image, torch.from_numpy(logits).to(device), **QUICK)


@check
def a_batch_stays_on_the_device_under_any_of_pytorch_s_modes(device):
    images, logits, _ = map(np.stack, zip(*(blobs((24, 32), seed=n) for n in (0, 1)), strict=True))
    images = np.moveaxis(images, -1, 1)
    expected, state = spcrf.refine(images, logits, iterations=2), torch.get_rng_state()
    images, logits = (torch.from_numpy(each).to(device) for each in (images, logits))
    with torch.inference_mode(not INTERPRETED), torch.autocast("cuda", enabled=not INTERPRETED):
        found = spcrf.refine(images / 255, logits, iterations=2, threads=2)
    assert found.labels.device == found.probabilities.device == device
    assert_like(found, expected, tolerance=1e-3)
    assert torch.equal(state, torch.get_rng_state())


@check
def nodata_and_tiles_match_the_cpu(device):
    image, logits, _ = blobs((30, 70))
    image[:4], image[10:20, 30:45] = 0, 0
    options = {"nodata": 0, "appearance_sigma": 4, **QUICK}
    with mock.patch("spcrf.refining.layout.tile_pixels", return_value=1300):
        expected = spcrf.refine(image, logits, **options)
    solve = mock.patch.object(inference, "mean_field", wraps=inference.mean_field)
    with mock.patch.object(limits, "most_pixels", return_value=1300), solve as solved:
        found = spcrf.refine(image, torch.from_numpy(logits).to(device), **options)
    assert solved.call_count == 2
    assert found.valid.device == found.probabilities.device == device
    assert_like(found, expected)


@check
def a_grey_volume_and_a_label_map_match_the_cpu(device):
    volume, logits, truth = blobs((6, 12, 14), bands=1)
    options = {"spacing": (2, 1, 1), **QUICK}
    assert_like_the_cpu(volume, logits[:, ::2], class_axis="first", fit="stretch", **options)
    assert_like_the_cpu(volume, 3 * truth, scores_are="labels", **options)


@check
def many_labels_match_the_cpu(device):
    for classes in 20, 40:
        image, logits, _ = blobs((16, 20), classes)
        assert_like_the_cpu(image, logits, class_axis="first", **QUICK)


@check
def a_dropped_label_that_wins_is_brought_back(device):
    noise = np.random.default_rng(0).integers(0, 8, (20, 24))
    logits = np.full((9, *noise.shape), -20, np.float32)
    np.put_along_axis(logits, noise[None], 0, axis=0)
    logits[8] = -1.5  # It is second everywhere.
    image = np.zeros((*noise.shape, 3), np.uint8)
    options = {"model": "densecrf", "scores_are": "logits", "class_axis": "first"}
    with mock.patch.object(inference, "_iterate", wraps=inference._iterate) as attempts:
        found = assert_like_the_cpu(image, logits, **options)
    assert attempts.call_count > 1
    assert np.mean(found.labels == 8) > 0.5


@check
def the_network_matches_the_cpu(device):
    image, logits, _ = blobs((32, 64))
    inputs = np.moveaxis(image, -1, 0).astype(np.float32), logits[0], np.tanh(logits[1])
    found, expected = (forward_with(shipped_weights(), on)(*inputs) for on in (device, None))
    assert_allclose(found, expected, atol=0.05)  # A card convolves with ten bits of precision.


@check
def the_layer_matches_the_cpu_s_forwards_and_backwards(device):
    torch.manual_seed(0)
    images, scores = torch.randint(20, (2, 3, 9, 11)).byte(), torch.randn(2, 5, 9, 11)
    segments, pull = [images[:, 0] // 7, images[:, 1] // 11], 1e-6 * torch.randn_like(scores)
    layer = CRF(5, "crf-rnn-ho", iterations=2)
    with torch.no_grad():
        layer.compatibility_matrix += 0.3 * torch.randn(5, 5)

    def run(on):
        crf, start = copy.deepcopy(layer).to(on), scores.to(on, copy=True).requires_grad_()
        logits = crf(images.to(on), start, [ids.to(on) for ids in segments])
        logits.backward(pull.to(on))
        return logits.detach(), start.grad, *(matrix.grad for matrix in crf.parameters())

    expected = run("cpu")
    with mock.patch("spcrf.torch.lattice_of", None):  # The CPU must not filter.
        found = run(device)
    for mine, theirs in zip(found, expected, strict=True):
        assert mine.device == device
        assert_allclose(host(mine), theirs, atol=1e-4 * float(theirs.abs().max()))


@check
def a_photograph_repeats_to_the_bit_and_has_the_cpu_s_labels(device):
    step, models = (12, ["densecrf"]) if INTERPRETED else (1, ["densecrf", "balanced", "learned"])
    image = np.asarray(Image.open(SAMPLES / "images/coffee.jpg"))[::step, ::step]
    logits = np.load(SAMPLES / "scores/coffee.npy")
    for model in models:
        options = {"model": model, "fit": "stretch"}
        first, again = (spcrf.refine(image, logits, engine="cuda", **options) for _ in range(2))
        assert_array_equal(first.probabilities, again.probabilities)
        assert_like(first, spcrf.refine(image, logits, **options), tolerance=1e-3)


@check
def noise_stays_within_the_memory_that_tiles_allow(device):
    rng, shape = np.random.default_rng(0), (32, 64) if INTERPRETED else (400, 400)
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    options = {"model": "densecrf", "iterations": 2, "color_sigma": 0.1, "smooth_sigma": 0.1}
    plan = set_up(**options).plan(Facts())
    for classes in (3,) if INTERPRETED else (3, 21, 150):
        logits = rng.normal(size=(classes, *shape)).astype(np.float32)
        with memory_of(device) as memory:
            spcrf.refine(image, logits, engine="cuda", out=np.empty_like(logits), **options)
        allowed = image[..., 0].size * limits.pixel_bytes(corner_counts(plan, 2, 3), classes)
        assert allowed / 3 < memory.peak <= allowed, (classes, memory.peak, allowed)


@check
def too_little_memory_is_a_clear_error_and_no_lasting_harm(device):
    image, logits, _ = blobs((24, 32))
    with memory_of(device, limit=1000), refusal("too little free memory"):
        spcrf.refine(image, logits, engine="cuda", **QUICK)
    assert_like_the_cpu(image, logits, **QUICK)


@contextmanager
def memory_of(device, limit=math.inf):
    """Limit the bytes of the device, and afterwards tell their `peak` above the start."""
    memory = SimpleNamespace()
    if INTERPRETED:
        from tests.gpu.pretend import Memory

        with mock.patch.multiple(Memory, peak=(start := Memory.held), limit=limit):
            yield memory
            memory.peak = Memory.peak - start
        return
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    start, total = torch.cuda.memory_allocated(device), torch.cuda.mem_get_info(device)[1]
    torch.cuda.set_per_process_memory_fraction(min(limit / total, 1.0), device)
    yield memory
    torch.cuda.set_per_process_memory_fraction(1.0, device)
    memory.peak = torch.cuda.max_memory_allocated(device) - start
