"""CRF-RNN's trained matrices, and the files that hold them."""

import os
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spcrf._shared.arrays import as_array
from spcrf._shared.errors import InputError
from spcrf._shared.toml_files import check_format_version
from spcrf._shared.torch_files import read_torch
from spcrf._shared.typing import FilePath, Floats

FORMAT_VERSION = 1
NAMES = ("spatial_ker_weights", "bilateral_ker_weights", "compatibility_matrix")
_PARAMETER = "spcrf_parameter."  # before a name, beside the matrices


@dataclass(frozen=True, eq=False)
class Weights:
    """Three (L, L) float32 matrices, whose row is the label that receives.

    The signs are those of the PyTorch port: an update adds
    ``compatibility @ (spatial @ smoothed + bilateral @ filtered)`` to the logits.
    `parameters` are those of the layer that trained them, if it saved them.
    """

    spatial: Floats
    bilateral: Floats
    compatibility: Floats
    parameters: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def initial(cls, classes: int) -> "Weights":
        """Return the Potts model that training starts from."""
        identity = np.eye(classes, dtype=np.float32)
        return cls(3 * identity, 5 * identity, identity)

    @property
    def matrices(self) -> tuple[Floats, Floats, Floats]:
        """The matrices in the order of `NAMES`."""
        return self.spatial, self.bilateral, self.compatibility

    def check_classes(self, classes: int) -> None:
        if len(self.spatial) != classes:
            raise InputError(
                f"the weights are for {len(self.spatial)} classes but the scores have {classes}; "
                "use weights trained with this network"
            )

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file for ``--weights``."""
        arrays = dict(zip(NAMES, self.matrices, strict=True))
        arrays |= {_PARAMETER + name: np.array(value) for name, value in self.parameters.items()}
        with Path(path).open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **arrays)  # type: ignore[arg-type]


State = Mapping[str, Any]  # Arrays or tensors by name, perhaps within other such mappings.
WeightSource = Weights | State | FilePath


def as_weights(source: WeightSource) -> Weights:
    """Take weights from a state dictionary, or from an .npz, PyTorch or Keras file."""
    if isinstance(source, Weights):
        return source
    if isinstance(source, Mapping):
        return _from_named(source)
    path = Path(source)
    read = _format_of(path, _FORMATS).read
    try:
        return _from_named(read(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "the file is damaged; copy it again"
        raise InputError(f"{path}: cannot read the weights: {cause}") from error
    except Exception as error:  # Each format's decoder has exceptions of its own.
        raise InputError(
            f"{path}: not a whole file of plain arrays ({type(error).__name__}); "
            "save the three matrices or the state_dict again"
        ) from error


def save_weights(weights: Weights, path: FilePath) -> None:
    """Write the format that the name asks for."""
    writable = {extension: each for extension, each in _FORMATS.items() if each.write}
    write = _format_of(Path(path), writable).write
    assert write
    write(weights, Path(path))


class _Format(NamedTuple):
    read: Callable[[Path], State]
    write: Callable[[Weights, Path], None] | None = None


def _format_of(path: Path, formats: Mapping[str, _Format]) -> _Format:
    if found := formats.get(path.suffix.lower()):
        return found
    raise InputError(f"{path}: a weights file must end in one of {', '.join(formats)}")


def _from_named(named: State) -> Weights:
    if "format_version" in named:
        check_format_version(np.asarray(named["format_version"]).tolist(), FORMAT_VERSION)
    # Training scripts put the state dictionary beside the optimiser's, under one of these names.
    for wrapper in "state_dict", "model_state_dict", "model":
        named = named.get(wrapper, named)
    matrices = []
    for name in NAMES:
        keys = [key for key in named if re.fullmatch(rf"(.*[./])?{name}(:0)?", str(key))]
        if len(keys) != 1:
            raise InputError(
                f"expected one array called {name}, but found {len(keys)}; "
                "give the weights of a model with one CRF-RNN layer"
            )
        matrices.append(np.array(as_array(named[keys[0]], name), np.float32))
    shapes = [matrix.shape for matrix in matrices]
    if len(set(shapes)) > 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
        raise InputError(f"the three matrices must be square and of one size, not {shapes}")
    if not np.isfinite(matrices).all():
        raise InputError("the weights hold NaN or infinity; the training that made them diverged")
    spatial, bilateral, compatibility = matrices
    is_keras = keys[0].endswith(":0")  # Keras subtracts the message that PyTorch adds.
    # A state dictionary keeps them in its metadata, where `load_state_dict` does not object.
    notes = {**named, **getattr(named, "_metadata", {}).get("", {})}
    parameters = {
        key.removeprefix(_PARAMETER): np.asarray(value).item()
        for key, value in notes.items()
        if str(key).startswith(_PARAMETER)
    }
    return Weights(spatial, bilateral, -compatibility if is_keras else compatibility, parameters)


def _write_torch(weights: Weights, path: Path) -> None:
    import torch

    state: Any = OrderedDict(zip(NAMES, map(torch.tensor, weights.matrices), strict=True))
    state._metadata = {"": {_PARAMETER + name: v for name, v in weights.parameters.items()}}
    torch.save(state, path)


def _read_npz(path: Path) -> State:
    with np.load(path) as archive:
        return dict(archive)


def _read_keras(path: Path) -> State:
    import h5py

    with h5py.File(path, "r") as file:
        keys: list[str] = []
        file.visit(keys.append)
        # Every Keras file has Keras's sign, whether or not its names end in ":0".
        bare = {key.removesuffix(":0"): key for key in keys if not key.startswith("optimizer")}
        return {f"{name}:0": file[key][()] for name, key in bare.items() if name.endswith(NAMES)}


_FORMATS = {
    ".npz": _Format(_read_npz, Weights.save),
    **dict.fromkeys((".pth", ".pt"), _Format(read_torch, _write_torch)),
    **dict.fromkeys((".h5", ".hdf5"), _Format(_read_keras)),
}
