"""CRF-RNN (Zheng et al., 2015) as a PyTorch layer, with or without the superpixel terms."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from spcrf._shared.arrays import as_array, relative_steps
from spcrf._shared.checks import check_name
from spcrf._shared.colors import MOST_LEADING_BANDS, as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import Device, FilePath, ValueRange
from spcrf.backends import BACKENDS, choose_engine
from spcrf.backends.numba import lattice_of, normalization_of
from spcrf.backends.scene import Scene
from spcrf.engine import Normalization
from spcrf.models import MODELS
from spcrf.models.crf_rnn import BILATERAL, SPATIAL, CrfRnn
from spcrf.models.model import Facts
from spcrf.models.plans import Kernel
from spcrf.parameters import PARAMETERS, resolve_over
from spcrf.refining.layers import make_layers
from spcrf.weights import Weights, WeightSource, as_weights, save_weights

__all__ = ["CRF"]

_ENGINES = ("numba", "cuda")
# One image's filter: a sum of either engine's lattices, each with its normalisation and gain.
_Mixture = list[tuple[Any, Normalization, float]]
_Values = np.ndarray | torch.Tensor
_Segments = Sequence[torch.Tensor] | None


class CRF(torch.nn.Module):
    """Mean-field inference that is differentiable in the scores and in three (L, L) matrices.

    The filters work in float32: on the GPU for CUDA scores, and on the CPU for any others.

    Parameters
    ----------
    classes : int
        L, at least 2.
    model : {"crf-rnn", "crf-rnn-ho"}
        The second adds two superpixel terms, which share the bilateral matrix.
    weights : path or state dictionary, optional
        Trained matrices, in any form that `spcrf.refine` takes. By default 3I, 5I and I.
    spacing, value_range : optional
        As in `spcrf.refine`. Three numbers of `spacing` make the images volumes.
    engine : {"numba", "cuda"}, optional
        Where the filters run, wherever the tensors lie.
    **parameters
        The model's widths, its ``segment_ratio`` and its ``iterations``.

    Attributes
    ----------
    spatial_ker_weights, bilateral_ker_weights, compatibility_matrix : (L, L) Parameter
        Named and signed as in the public PyTorch checkpoint. A row is the label that receives.
    iterations : int
        May be changed, say from 5 in training to 10 in testing.
    """

    def __init__(
        self,
        classes: int,
        model: str = "crf-rnn",
        *,
        weights: WeightSource | None = None,
        spacing: Sequence[float] | None = None,
        value_range: ValueRange | None = None,
        engine: str | None = None,
        **parameters: float,
    ) -> None:
        super().__init__()
        trainable = [name for name, each in MODELS.items() if isinstance(each, CrfRnn)]
        if model not in trainable:
            raise InputError(f"the model must be {' or '.join(trainable)}, not {model}")
        if classes < 2:
            raise InputError("a CRF needs two classes; put a channel of zeros before a lone logit")
        if engine is not None:
            check_name("engine", engine, _ENGINES)
        start = Weights.initial(classes) if weights is None else as_weights(weights)
        start.check_classes(classes)
        self.spatial_ker_weights, self.bilateral_ker_weights, self.compatibility_matrix = (
            torch.nn.Parameter(torch.tensor(matrix)) for matrix in start.matrices
        )
        self._settings = resolve_over(start.parameters, model, None, parameters)
        self._plan = MODELS[model].plan(self._settings.values, Facts())
        self._steps, self._value_range, self._engine = relative_steps(spacing), value_range, engine
        self.classes, self.model, self.iterations = classes, model, self._settings.iterations

    @torch.compiler.disable  # Its tracer cannot follow NumPy into compiled kernels.
    def forward(
        self, images: torch.Tensor, scores: torch.Tensor, segments: _Segments = None
    ) -> torch.Tensor:
        """Return the refined (B, L, H, W) logits. Their softmax is the marginals.

        Parameters
        ----------
        images : (B, bands, H, W) tensor
            uint8, or floats in 0..1 or 0..255: the picture before the network's normalisation.
        scores : (B, L, h, w) tensor
            Logits. They are stretched bilinearly over the images.
        segments : two (B, H, W) tensors of segment ids, optional
            For ``crf-rnn-ho``, in place of the layers that it would compute in every call.
        """
        self._check(images, scores, segments)
        iterations = int(PARAMETERS["iterations"].check(self.iterations))
        size = images.shape[2:]
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        if scores.shape[2:] != size:
            mode = "bilinear" if len(size) == 2 else "trilinear"
            scores = torch.nn.functional.interpolate(scores, size, mode=mode, align_corners=False)

        engine, device = choose_engine(self._engine, scores)
        device, scenes = BACKENDS[engine].find_device(device), self._scenes(images, segments)
        smoothness, appearance = (self._filter(n, scenes, device) for n in (SPATIAL, BILATERAL))
        spatial = (self.compatibility_matrix @ self.spatial_ker_weights).to(scores.dtype)
        bilateral = (self.compatibility_matrix @ self.bilateral_ker_weights).to(scores.dtype)
        logits = unary = scores.flatten(2)
        for _ in range(iterations):
            q = logits.softmax(dim=1)
            logits = unary + spatial @ smoothness(q) + bilateral @ appearance(q)
        return logits.unflatten(2, size)

    def save(self, path: FilePath) -> None:
        """Write the matrices and widths for ``--weights``, as ``.npz``, ``.pt`` or ``.pth``."""
        # Training runs fewer iterations than testing does.
        widths = {name: v for name, v in self._settings.values.items() if name != "iterations"}
        save_weights(replace(as_weights(self.state_dict()), parameters=widths), path)

    def extra_repr(self) -> str:
        values = {**self._settings.values, "iterations": self.iterations}
        settings = ", ".join(f"{name}={value:g}" for name, value in values.items())
        return f"{self.classes}, {self.model!r}, {settings}"

    def _check(self, images: torch.Tensor, scores: torch.Tensor, segments: _Segments) -> None:
        axes = "H, W" if len(self._steps) == 2 else "D, H, W"
        if not (
            images.ndim == scores.ndim == 2 + len(self._steps)
            and scores.shape[:2] == (len(images), self.classes)
            and 0 not in (*images.shape, *scores.shape)
        ):
            raise InputError(
                f"expected images (B, bands, {axes}) and then scores (B, {self.classes}, "
                f"{axes.lower()}), not {tuple(images.shape)} and {tuple(scores.shape)}"
            )
        if images.shape[-1] in (3, 4) and images.shape[1] > MOST_LEADING_BANDS:
            raise InputError(
                f"the images {tuple(images.shape)} have their bands last; use images.movedim(-1, 1)"
            )
        if segments is not None:
            MODELS[self.model].check_layers(len(segments))
            if any(len(layer) != len(images) for layer in segments):
                raise InputError(f"each layer of segments must be a batch of {len(images)} maps")

    def _scenes(self, images: torch.Tensor, segments: _Segments) -> list[Scene]:
        # Only this thread knows the caller's CUDA stream, so it does the copying.
        pixels, steps = np.moveaxis(as_array(images, "the images"), 1, -1), self._steps
        ids = None if segments is None else [as_array(each, "`segments=`") for each in segments]

        def scene_of(index: int) -> Scene:
            colors = as_colors(
                pixels[index], ndim=len(steps), value_range=self._value_range, bands_are_last=True
            )
            given = None if ids is None else [layer[index] for layer in ids]
            return Scene(colors, steps, make_layers(self._plan.layers, given, colors, steps))

        return in_threads(scene_of, range(len(pixels)), torch.get_num_threads())

    def _filter(self, matrix: int, scenes: Sequence[Scene], device: Device) -> "_Filter":
        """Return the filter that one of the matrices acts on."""
        terms = [term for term in self._plan.terms if term.matrix == matrix]

        def mixture(scene: Scene) -> _Mixture:
            return [
                (_lattice(scene, t.kernel, device), normalization_of(t), t.weight) for t in terms
            ]

        threads = torch.get_num_threads() if device is None else 1
        return _Filter(in_threads(mixture, scenes, threads), device)


def _lattice(scene: Scene, kernel: Kernel, device: Device) -> object:
    if device is None:
        return lattice_of(scene, kernel)
    from spcrf.cuda.device import taking_turn
    from spcrf.cuda.lattice import Lattice

    with taking_turn(device):
        return Lattice(scene.features(kernel), scene.colors.valid, device)


@dataclass(frozen=True)
class _Filter:
    """A linear map of (B, L, N) values, with a mixture for each image."""

    mixtures: Sequence[_Mixture]
    device: Device
    transpose: bool = False

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        return _Linear.apply(values, self)

    def on_cpu(self, values: torch.Tensor) -> torch.Tensor:
        rows = as_array(values, "values")
        filtered = np.zeros(rows.shape, np.float32)
        add_up = functools.partial(self._add_up, rows, filtered)
        in_threads(add_up, range(len(rows)), torch.get_num_threads())
        return torch.from_numpy(filtered)

    def on_device(self, values: torch.Tensor, device: torch.device) -> torch.Tensor:
        from spcrf.cuda.device import taking_turn

        with taking_turn(device):
            rows = values.to(device, torch.float32)
            filtered = torch.zeros_like(rows)
            for index in range(len(rows)):
                self._add_up(rows, filtered, index)
        return filtered

    def _add_up(self, rows: _Values, filtered: _Values, index: int) -> None:
        total = filtered[index]
        for lattice, normalization, gain in self.mixtures[index]:
            part = lattice.filter(rows[index], normalization, self.transpose)
            part *= gain
            total += part


class _Linear(torch.autograd.Function):
    """A filter, whose gradient is its transpose."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, linear: _Filter) -> torch.Tensor:
        context.transposed = replace(linear, transpose=not linear.transpose)
        if linear.device is None:
            return linear.on_cpu(values).to(values)
        return linear.on_device(values, linear.device).to(values)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.transposed(gradient), None
