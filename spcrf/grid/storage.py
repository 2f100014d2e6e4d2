"""The model file: versioned TOML that holds every setting, so no new default can alter it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from spcrf._shared.errors import InputError
from spcrf._shared.toml_files import check_format_version, read_toml
from spcrf._shared.typing import FilePath
from spcrf.grid.features import KumarHebert
from spcrf.grid.inference import INFERENCE
from spcrf.grid.inputs import CLASS_PAIRS
from spcrf.grid.model import GridModel, Scaling

FORMAT_VERSION = 1
MODEL_NAME = "grid"

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list of numbers",
}


def to_toml(model: GridModel) -> str:
    """Return the text of a model file."""
    methods = {type(method): name for name, method in INFERENCE.items()}
    if type(model.features) is not KumarHebert or type(model.inference) not in methods:
        raise InputError("a model file cannot hold features or inference of your own: use pickle")
    split, _ = model.features.counts(model.channels)
    table = {
        "format_version": FORMAT_VERSION,
        "model": MODEL_NAME,
        "classes": model.classes,
        "inference": methods[type(model.inference)],
        **vars(model.inference),
        **asdict(model.features),
        **asdict(model.scaling),
        "node_weights": model.weights[:split],
        "edge_weights": model.weights[split:],
    }
    # JSON spells numbers, truth values, plain strings and their lists as TOML does.
    return "".join(f"{k} = {json.dumps(np.asarray(v).tolist())}\n" for k, v in table.items())


def read_model(path: FilePath) -> GridModel:
    """Read a model file, or refuse it with its name and the cause."""
    return read_toml(path, _from_table, "model file")


def _from_table(stored: Mapping[str, object]) -> GridModel:
    table = dict(stored)
    if table.pop("model", None) != MODEL_NAME:
        raise InputError(f'it lacks model = "{MODEL_NAME}"; use a file from spcrf grid train')
    check_format_version(_take(table, "format_version", int), FORMAT_VERSION)

    classes = tuple(_take(table, "classes", list))
    if classes not in CLASS_PAIRS:
        raise InputError("classes must be [0, 1], [0, 255], [0, 65535] or [-1, 1]")
    method = _take(table, "inference", str)
    if method not in INFERENCE:
        raise InputError(f"inference must be one of {', '.join(INFERENCE)}, not {method!r}")
    inference = _take_like(table, INFERENCE[method])
    features = _take_like(table, KumarHebert())

    mean = np.array(_take(table, "mean", list), float)
    deviation = _take_vector(table, "deviation", len(mean))
    if not len(mean) or deviation.min() <= 0:
        raise InputError("deviation must hold a positive number for each channel")
    scaling = Scaling(mean, deviation, _take(table, "peak", float))
    at_nodes, at_edges = features.counts(len(mean))
    weights = [
        _take_vector(table, "node_weights", at_nodes),
        _take_vector(table, "edge_weights", at_edges),
    ]
    if table:
        raise InputError(f"unknown setting {next(iter(table))!r}; remove it")
    return GridModel(scaling, features, inference, np.concatenate(weights), classes)


def _take(table: dict[str, object], name: str, kind: type) -> Any:
    """Remove a setting from the table and return it, if it is of the right kind."""
    if name not in table:
        raise InputError(f"{name} is missing; copy the whole file, or train again")
    value = table.pop(name)
    if kind is list:
        fits = isinstance(value, list) and all(map(_is_number, value))
    else:
        fits = _is_number(value) if kind is float else type(value) is kind
    if not fits:
        raise InputError(f"{name} must be {_KINDS[kind]}, not {value!r}")
    return value


def _take_vector(table: dict[str, object], name: str, length: int) -> np.ndarray:
    values = _take(table, name, list)
    if len(values) != length:
        raise InputError(f"{name} has {len(values)} numbers, but the other settings need {length}")
    return np.array(values, float)


def _take_like(table: dict[str, object], default: Any) -> Any:
    """Build a part of the model from the settings that its ``default`` has."""
    kinds = {k: list if isinstance(v, tuple) else type(v) for k, v in vars(default).items()}
    settings = {name: _take(table, name, kind) for name, kind in kinds.items()}
    try:
        return type(default)(**settings)
    except InputError as error:  # Here they are lines of a file, not keywords or options.
        raise InputError(str(error).replace("=`", "").replace("`", "")) from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
