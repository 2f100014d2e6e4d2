"""Inference by pydensecrf itself, to check a result against."""

from collections.abc import Sequence

import numpy as np

from spcrf._shared.errors import InputError
from spcrf.engine import Marginals, Unary
from spcrf.engine.chunks import pack, unpack
from spcrf.engine.lattice import image_features
from spcrf.models import Pairwise
from spcrf.refining.scene import Scene


def pydensecrf_mean_field(
    unary: Unary, scene: Scene, terms: Sequence[Pairwise], iterations: int
) -> Marginals:
    """Run a model whose weights are plain numbers."""
    try:
        from pydensecrf.densecrf import DenseCRF
    except ImportError as error:
        raise InputError("that engine is not installed: pip install 'spcrf[reference]'") from error
    if scene.colors.valid is not None:
        raise InputError('pydensecrf cannot leave out nodata pixels; give `engine="numba"`')

    everything = np.ones(unary.classes, bool)
    logits, _ = unary.logits(everything)
    energy = np.empty((unary.classes, unary.pixels), np.float32)
    crf = DenseCRF(unary.pixels, unary.classes)
    crf.setUnaryEnergy(-unpack(logits, np.arange(unary.classes), energy))
    for term in terms:
        features = image_features(**scene.lattice_arguments(term.kernel))[:, : unary.pixels]
        crf.addPairwiseEnergy(np.ascontiguousarray(features), float(term.weight))
    q = pack(np.asarray(crf.inference(iterations)))
    return Marginals(unary, everything, q, rest=np.zeros(unary.pixels, np.float32))
