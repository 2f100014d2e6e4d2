"""The weights of the judge's network, and the file that holds them."""

import functools
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spcrf._shared.errors import InputError
from spcrf._shared.toml_files import check_format_version
from spcrf._shared.typing import FilePath

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("weights.npz")
_VERSION_KEY = "learned_format_version"


@dataclass(frozen=True, eq=False)
class JudgeWeights:
    """The network's float16 parameters by name, and a note of what they were trained on.

    Weights that are `fine_tuned` have proved themselves on the user's own images, so they also
    judge the kinds of input that the shipped ones leave nearly alone.
    """

    arrays: Mapping[str, np.ndarray] = field(repr=False)
    note: str
    fine_tuned: bool = False

    def to_bytes(self) -> bytes:
        """Return the contents of an ``.npz`` file for `weights=`."""
        entries: dict[str, Any] = {_VERSION_KEY: FORMAT_VERSION, **self.arrays}
        file = io.BytesIO()
        np.savez_compressed(file, note=self.note, fine_tuned=self.fine_tuned, **entries)
        return file.getvalue()

    def save(self, path: FilePath) -> None:
        Path(path).write_bytes(self.to_bytes())


@functools.cache
def shipped_weights() -> JudgeWeights:
    return _read(SHIPPED)


def as_judge_weights(source: object) -> JudgeWeights:
    """Take weights as `spcrf.train` returns or saves them."""
    if isinstance(source, JudgeWeights):
        return source
    remedy = 'give a file that spcrf train wrote or, for CRF-RNN\'s matrices, `model="crf-rnn"`'
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"the model learned cannot use these `weights=`; {remedy}")
    try:
        weights = _read(Path(source))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: cannot read the weights: {error.strerror}") from error
    except Exception as error:  # NumPy, zipfile and zlib each have exceptions of their own.
        raise InputError(f"{source}: not whole weights of the model learned; {remedy}") from error
    shapes, expected = (
        {k: v.shape for k, v in w.arrays.items()} for w in (weights, shipped_weights())
    )
    if shapes != expected or not all(np.isfinite(a).all() for a in weights.arrays.values()):
        raise InputError(f"{source}: its arrays are not the network's, or not finite; {remedy}")
    return weights


def _read(path: Path) -> JudgeWeights:
    with np.load(path) as archive:
        entries = dict(archive)
    check_format_version(entries.pop(_VERSION_KEY).tolist(), FORMAT_VERSION)
    note, fine_tuned = str(entries.pop("note")), bool(entries.pop("fine_tuned"))
    return JudgeWeights({k: v.astype(np.float16) for k, v in entries.items()}, note, fine_tuned)
