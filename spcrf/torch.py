"""CRF-RNN (Zheng et al., 2015) as a PyTorch layer, with or without the superpixel terms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from spcrf._shared.arrays import as_array, relative_steps
from spcrf._shared.colors import MOST_LEADING_BANDS, as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import FilePath, ValueRange
from spcrf.backends.numba import lattice_of, normalization_of
from spcrf.backends.scene import Scene
from spcrf.engine import Lattice, Normalization
from spcrf.models import MODELS
from spcrf.models.crf_rnn import BILATERAL, SPATIAL, CrfRnn
from spcrf.models.model import Facts
from spcrf.parameters import PARAMETERS, resolve_over
from spcrf.refining.layers import make_layers
from spcrf.weights import Weights, WeightSource, as_weights, save_weights

__all__ = ["CRF"]

# One image's filter: a sum of lattices, each with its normalisation and gain.
_Mixture = list[tuple[Lattice, Normalization, float]]
_Segments = Sequence[torch.Tensor] | None


class CRF(torch.nn.Module):
    """Mean-field inference that is differentiable in the scores and in three (L, L) matrices.

    Tensors may be on any device, but the filters run on the CPU, in float32.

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
        **parameters: float,
    ) -> None:
        super().__init__()
        trainable = [name for name, each in MODELS.items() if isinstance(each, CrfRnn)]
        if model not in trainable:
            raise InputError(f"the model must be {' or '.join(trainable)}, not {model}")
        if classes < 2:
            raise InputError("a CRF needs two classes; put a channel of zeros before a lone logit")
        start = Weights.initial(classes) if weights is None else as_weights(weights)
        start.check_classes(classes)
        self.spatial_ker_weights, self.bilateral_ker_weights, self.compatibility_matrix = (
            torch.nn.Parameter(torch.tensor(matrix)) for matrix in start.matrices
        )
        self._settings = resolve_over(start.parameters, model, None, parameters)
        self._plan = MODELS[model].plan(self._settings.values, Facts())
        self._steps, self._value_range = relative_steps(spacing), value_range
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

        def mixtures(index: int) -> tuple[_Mixture, _Mixture]:
            layers = None if segments is None else [layer[index] for layer in segments]
            return self._mixtures(images[index], layers)

        filters = in_threads(mixtures, range(len(images)), torch.get_num_threads())
        smoothness, appearance = zip(*filters, strict=True)
        spatial = (self.compatibility_matrix @ self.spatial_ker_weights).to(scores.dtype)
        bilateral = (self.compatibility_matrix @ self.bilateral_ker_weights).to(scores.dtype)
        logits = unary = scores.flatten(2)
        for _ in range(iterations):
            q = logits.softmax(dim=1)
            logits = unary + spatial @ _filter(q, smoothness) + bilateral @ _filter(q, appearance)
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

    def _mixtures(self, image: torch.Tensor, segments: _Segments) -> tuple[_Mixture, _Mixture]:
        """Return the filters that the spatial and the bilateral matrix act on."""
        pixels = np.moveaxis(as_array(image, "the image"), 0, -1)
        colors = as_colors(
            pixels, ndim=pixels.ndim - 1, value_range=self._value_range, bands_are_last=True
        )
        layers = make_layers(self._plan.layers, segments, colors, self._steps)
        scene = Scene(colors, self._steps, layers)

        def mixture(matrix: int) -> _Mixture:
            terms = (term for term in self._plan.terms if term.matrix == matrix)
            return [(lattice_of(scene, t.kernel), normalization_of(t), t.weight) for t in terms]

        return mixture(SPATIAL), mixture(BILATERAL)


class _Filter(torch.autograd.Function):
    """Filtering of (B, L, N) values. It is linear: its gradient is its transpose."""

    @staticmethod
    def forward(
        context: Any, values: torch.Tensor, mixtures: Sequence[_Mixture], transpose: bool
    ) -> torch.Tensor:
        context.mixtures, context.transpose = mixtures, transpose
        rows = as_array(values, "values")
        filtered = np.zeros(rows.shape, np.float32)

        def add_up(index: int) -> None:
            for lattice, normalization, gain in mixtures[index]:
                part = lattice.filter(rows[index], normalization, transpose)
                filtered[index] += np.multiply(part, gain, out=part)

        in_threads(add_up, range(len(rows)), torch.get_num_threads())
        return torch.from_numpy(filtered).to(values)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _filter(gradient, context.mixtures, not context.transpose), None, None


def _filter(
    values: torch.Tensor, mixtures: Sequence[_Mixture], transpose: bool = False
) -> torch.Tensor:
    return _Filter.apply(values, mixtures, transpose)
