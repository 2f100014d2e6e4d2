"""Dense CRF inference: permutohedral lattices and the one mean-field loop that uses them."""

from spcrf.engine.cliques import Cliques, Segments
from spcrf.engine.inference import Accuracy, mean_field
from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.marginals import Marginals
from spcrf.engine.memo import Memo
from spcrf.engine.terms import Term
from spcrf.engine.unary import Unary

__all__ = [
    "Accuracy",
    "Cliques",
    "Lattice",
    "Marginals",
    "Memo",
    "Normalization",
    "Segments",
    "Term",
    "Unary",
    "mean_field",
]
