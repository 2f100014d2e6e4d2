"""How every kernel is compiled and cached."""

import contextlib
import functools
import hashlib
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import overload

import spcrf

# No fast-math: the lattice must round as pydensecrf's does. Kernels ask for fused arithmetic.
# No runtime: kernels allocate nothing, and its atomic reference counts would sit in inner loops.
_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_inlined_modules = {__name__, "spcrf._compile.vectors"}  # This one sets the options.


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: on first use, without the GIL, cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        _announce("compiling kernels on every run: set NUMBA_CACHE_DIR to a writable folder")
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """Let kernels call a helper. It is inlined, so constant arguments can size its vectors."""
    _inlined_modules.add(function.__module__)
    options: Any = {"forceinline": True, **_OPTIONS}
    overload(function, options, strict=False, prefer_literal=True)(lambda *_, **__: function)
    return function


class _KernelCache(FunctionCache):
    """Numba's cache, which watches only a kernel's own file, extended to the code it inlines."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _KernelFiles

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        return (*super()._index_key(signature, codegen), _digest(self._py_func.__module__))

    def load_overload(self, signature: object, context: object) -> object:
        # The base class first imports the whole compiler, which our kernels do not need to run.
        compiled = None
        with contextlib.suppress(OSError):
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce("compiling kernels for this machine; later runs reuse them")
        return compiled

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the cache, not the result.
            super().save_overload(signature, compiled)


class _KernelFiles(IndexDataCacheFile):
    """Numba numbers a kernel's versions, so workers that compile at once can swap their code."""

    def save(self, key: object, data: object) -> None:
        name = self._data_name(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6]))
        self._save_data(name, data)
        self._save_index({**self._load_index(), key: name})


@functools.cache
def _digest(name: str) -> str:
    """Hash a module's source together with that of the inlined code that it imports.

    Imported constants leave no trace of their module, so the version stands in for them.
    """
    module = sys.modules[name]
    imported = {
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes() + spcrf.__version__.encode())
    for dependency in sorted(_inlined_modules.intersection(imported) - {name}):
        digest.update(_digest(dependency).encode())
    return digest.hexdigest()


@functools.cache
def _announce(message: str) -> None:
    logging.getLogger("spcrf").info(message)
