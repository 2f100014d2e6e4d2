"""Dense CRF inference: permutohedral lattices and the one mean-field loop that uses them."""

from spcrf.engine.cliques import Cliques
from spcrf.engine.inference import Marginals, Term, mean_field
from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.unary import Unary

__all__ = ["Cliques", "Lattice", "Marginals", "Normalization", "Term", "Unary", "mean_field"]
