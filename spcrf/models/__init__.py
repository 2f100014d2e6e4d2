"""What each model is: its superpixel layers and its pairwise terms. Nothing here computes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape, size_text
from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError
from spcrf.parameters import Parameters
from spcrf.superpixels.methods import MOST_PIXELS, check_size
from spcrf.weights import Weights


class Layer(NamedTuple):
    """A segmentation, as the arguments of `spcrf.segment`."""

    method: str
    settings: dict[str, Any]


_FINE, _MEDIUM, _COARSE = (
    Layer("meanshift", {"spatial_radius": 7, "color_radius": radius, "min_size": 20})
    for radius in (6.5, 9.5, 15)
)

LAYERS: dict[str, tuple[Layer, ...]] = {
    "balanced": (_FINE, _MEDIUM),
    "densecrf": (),
    "sp-crf": (_FINE,),
    "dense-ho": (_FINE,),
    "dense-ho2": (_FINE, _MEDIUM),
    "dense-potts": (_FINE,),
    "dense-potts3": (_FINE, _MEDIUM, _COARSE),
    "crf-rnn": (),
    "crf-rnn-ho": (Layer("bgps", {"count": 15}), _FINE),
}
ENGINES = ("numba", "pydensecrf")
POTTS_MODELS = ("dense-potts", "dense-potts3")
TRAINED_MODELS = ("crf-rnn", "crf-rnn-ho")
_FULL_COLOR = 10  # Most everyday photographs are at least this colourful.


@dataclass(frozen=True)
class Kernel:
    """A Gaussian over position and, with a `color_sigma`, over colour too.

    The colours are the image's, or those of the segment-filtered image numbered `layer`. A
    `brightness_sigma` replaces the colour sigma along the grey axis, where all bands rise together.
    """

    sigma: float
    color_sigma: float | None = None
    layer: int | None = None
    brightness_sigma: float | None = None


class Pairwise(NamedTuple):
    """A term, before it has a lattice. CRF-RNN normalises rows; the others, symmetrically."""

    kernel: Kernel
    weight: float | np.ndarray
    row_normalized: bool = False


def check_inputs(model: str, layers: int | None, has_weights: bool, engine: str) -> None:
    """Refuse a number of given segment layers, weights or an engine that the model cannot use."""
    if layers is not None and model != "balanced" and layers != len(LAYERS[model]):
        raise InputError(
            f"the model {model} takes {len(LAYERS[model])} layers of segments, not {layers}; "
            "leave `segments=` out to have them computed"
        )
    if has_weights and model not in TRAINED_MODELS:
        raise InputError(f'the model {model} takes no `weights=`; give `model="crf-rnn"`')
    if model in TRAINED_MODELS and not has_weights:
        raise InputError(f"the model {model} needs trained matrices; give `weights=`")
    check_name("engine", engine, ENGINES)
    if engine == "pydensecrf" and model in POTTS_MODELS + TRAINED_MODELS:
        raise InputError(f'pydensecrf cannot express the model {model}; give `engine="numba"`')


def check_own_layers(model: str, shape: Shape) -> None:
    """Refuse, before any work, an image on which the model cannot compute its own layers."""
    for method, _ in LAYERS[model]:
        try:
            check_size(method, shape)
        except InputError:  # Its remedy, another method, is not open to a model.
            raise InputError(
                f"the model {model} segments by {method}, which takes flat images of up to "
                f"{MOST_PIXELS[method]:,} pixels, not {size_text(shape)}; "
                "give `segments=` made in another way"
            ) from None


def for_weak_scores(p: Parameters) -> Parameters:
    """Switch off what relies on a network's confidence, for label maps and activation maps.

    With little evidence to hold them, negative weights would scatter labels where they are rare.
    """
    if p.model != "balanced":
        return p
    return p.replace(balance_weight=0, score_weight=1, support_weight=0)


def for_colorfulness(p: Parameters, colorfulness: float) -> Parameters:
    """Weaken the default's colour terms in a dull image, down to a half in a grey one.

    Unrelated things often share a grey level, so there the terms mostly vote for the majority.
    """
    factor = (1 + min(colorfulness / _FULL_COLOR, 1)) / 2
    return p.replace(appearance_weight=factor * p["appearance_weight"])


def kernels(p: Parameters, layers: int) -> tuple[Kernel, Kernel, list[Kernel]]:
    """Return the smoothness kernel, the appearance kernel, and the SP-Pairwise kernels."""
    appearance_layer = 0 if p.model == "sp-crf" else None
    brightness_sigma = p.values.get("brightness_sigma")
    segment_layers = range(layers if "segment_sigma" in p.values else 0)
    return (
        Kernel(p["smooth_sigma"]),
        Kernel(p["appearance_sigma"], p["color_sigma"], appearance_layer, brightness_sigma),
        [Kernel(p["segment_sigma"], p["color_sigma"], layer) for layer in segment_layers],
    )


def support_kernel(p: Parameters) -> Kernel:
    """Return the neighbourhood in which the default model looks for confident pixels."""
    return Kernel(p["appearance_sigma"])


def pairwise_terms(p: Parameters, layers: int, weights: Weights | None = None) -> list[Pairwise]:
    """List a model's terms, without those that weigh nothing."""
    smooth, appearance, segments = kernels(p, layers)
    smooth_weight: float | np.ndarray
    appearance_weight: float | np.ndarray
    if weights is None:
        smooth_weight, appearance_weight = p["smooth_weight"], p["appearance_weight"]
    else:
        smooth_weight = weights.compatibility @ weights.spatial
        appearance_weight = weights.compatibility @ weights.bilateral

    terms = [(smooth, smooth_weight), (appearance, appearance_weight)]
    # However many layers the default model is given, together they weigh as much as two.
    share = 2 / max(layers, 1) if p.model == "balanced" else 1
    terms += [(kernel, share * p["segment_ratio"] * appearance_weight) for kernel in segments]
    if p.model == "balanced":
        terms.append((Kernel(p["balance_sigma"]), -p["balance_weight"]))
    return [Pairwise(kernel, w, weights is not None) for kernel, w in terms if np.any(w)]
