"""Read pickled arrays and tensors without running anything that the file names.

Every class or function that such pickles call for is replaced by a stand-in from this module, which
builds plain numbers from bytes. So IRN's files, which hold tensors, need no PyTorch.
"""

import io
import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np

from spcrf._shared.errors import OpenQuestion

_FLOATS = {"Double": "f8", "Float": "f4", "Half": "f2", "BFloat16": "u2"}
_INTEGERS = {"Long": "i8", "Int": "i4", "Short": "i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
_STORAGES = _FLOATS | _INTEGERS


def load_arrays(file: IO[bytes]) -> object:
    """Return the pickled containers, numbers, text and arrays. Tensors come back as arrays."""
    return _unwrap(_Unpickler(file, encoding="latin1").load())


def could_run_code(allowed: str) -> OpenQuestion:
    cause = f"its pickle holds more than {allowed} and could run code"
    return OpenQuestion(f"{cause}; if you trust the file, give --allow-pickle", "allow_pickle")


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.value = np.dtype(str(code))

    def __setstate__(self, state: tuple) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array:
    def __init__(self, value: Any = None) -> None:
        self.value = value

    def __setstate__(self, state: tuple) -> None:
        _, shape, dtype, fortran, data = state
        if dtype.value.hasobject:  # how np.save wraps a dictionary
            self.value = data if shape else data[0]
        else:
            self.value = _from_buffer(data, dtype, shape, "F" if fortran else "C").value


def _unwrap(item: Any) -> Any:
    if isinstance(item, _Array):
        return _unwrap(item.value)
    if isinstance(item, dict):
        return {key: _unwrap(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_unwrap(value) for value in item]
    return item


def _encode(text: str, *_: object) -> bytes:
    return text.encode("latin1")


def _from_buffer(data: Any, dtype: _Dtype, shape: tuple, order: Any, axes: Any = None) -> _Array:
    data = _encode(data) if isinstance(data, str) else data  # Python 2 wrote bytes as text
    values = np.frombuffer(data, dtype.value)
    if axes is not None:
        return _Array(values.reshape(shape).transpose(axes))
    return _Array(values.reshape(shape, order=order))


def _scalar(dtype: _Dtype, data: Any) -> Any:
    return _from_buffer(data, dtype, (), "C").value.item()


def _storage(data: bytes) -> _Array:
    """Read PyTorch's legacy format: five pickles, an element count, and the elements."""
    file = io.BytesIO(data)
    _, _, _, (_, kind, *_), _ = (_Unpickler(file).load() for _ in range(5))
    values = np.frombuffer(data, _STORAGES[kind], offset=file.tell() + 8)
    return _Array((values.astype("u4") << 16).view("f4") if kind == "BFloat16" else values)


def _tensor(storage: _Array, offset: int, shape: tuple, strides: tuple, *_: object) -> _Array:
    values = storage.value
    if 0 in shape:
        return _Array(np.empty(shape, values.dtype))
    strides = tuple(stride * values.itemsize for stride in strides)
    return _Array(np.ndarray(shape, values.dtype, values, offset * values.itemsize, strides))


_STAND_INS = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _encode,
    "__builtin__.bytes": lambda: b"",
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.storage._load_from_bytes": _storage,
    "torch._utils._rebuild_tensor_v2": _tensor,
} | {f"torch.{kind}Storage": kind for kind in _STORAGES}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known_as = f"{module}.{name}".replace("._core.", ".core.").replace("torch.cuda.", "torch.")
        if known_as not in _STAND_INS:
            raise could_run_code(f"arrays ({module}.{name})")
        return _STAND_INS[known_as]

    def persistent_load(self, identifier: Any) -> Any:
        return identifier
