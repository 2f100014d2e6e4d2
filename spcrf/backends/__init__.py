"""Backends solve plans. Users know them as engines."""

from spcrf._shared.typing import Device
from spcrf.backends.backend import Backend
from spcrf.backends.cuda import CudaBackend
from spcrf.backends.numba import NumbaBackend
from spcrf.backends.pydensecrf import PydensecrfBackend

DEFAULT_BACKEND = "numba"
BACKENDS: dict[str, type[Backend]] = {
    "numba": NumbaBackend,
    "cuda": CudaBackend,
    "pydensecrf": PydensecrfBackend,
}


def choose_engine(engine: str | None, *arrays: object) -> tuple[str, Device]:
    """Return the engine that is named or that the arrays lie with, and their device if it does."""
    for name, backend in BACKENDS.items():
        for device in map(backend.device_of, arrays):
            if device is not None and engine in (None, name):
                return name, device
    return DEFAULT_BACKEND if engine is None else engine, None
