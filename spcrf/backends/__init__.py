"""Backends solve plans. Users know them as engines."""

from spcrf.backends.backend import Backend
from spcrf.backends.numba import NumbaBackend
from spcrf.backends.pydensecrf import PydensecrfBackend

DEFAULT_BACKEND = "numba"
BACKENDS: dict[str, type[Backend]] = {"numba": NumbaBackend, "pydensecrf": PydensecrfBackend}
