"""The one table of parameters, each model's defaults, and the TOML file that stores them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spcrf._shared.checks import as_number, check_name
from spcrf._shared.errors import InputError
from spcrf._shared.toml_files import check_format_version, read_toml

FORMAT_VERSION = 1
DEFAULT_MODEL = "balanced"


@dataclass(frozen=True)
class Parameter:
    """A number with one name as Python keyword, TOML key and (with dashes) option."""

    name: str
    type: type
    minimum: float
    maximum: float
    help: str

    def check(self, value: Any) -> float:
        """Return the value as this parameter's type, or refuse it."""
        return as_number(value, self.name, self.type, self.minimum, self.maximum)


def _sigma(name: str, help: str) -> Parameter:
    return Parameter(name, float, 0.01, 100_000, help)


def _weight(name: str, help: str) -> Parameter:
    return Parameter(name, float, 0, 1000, help)


PARAMETERS = {
    parameter.name: parameter
    for parameter in (
        _sigma("smooth_sigma", "Reach of the smoothness term, in pixels."),
        _weight("smooth_weight", "Strength of the smoothness term, which removes specks."),
        _sigma("appearance_sigma", "Reach of the appearance term, in pixels."),
        _sigma("color_sigma", "How far apart two colours may be and still attract, of 255."),
        _sigma("brightness_sigma", "The same for colours that differ only in brightness."),
        _weight("appearance_weight", "Strength of the appearance term, which follows edges."),
        _sigma("segment_sigma", "Reach of the superpixel terms, in pixels."),
        _weight("segment_ratio", "Strength of a superpixel term, relative to the appearance term."),
        _sigma("balance_sigma", "Reach of the balance term, in pixels."),
        _weight("balance_weight", "Strength of the balance term, which keeps thin objects."),
        Parameter("score_weight", float, 0.01, 1, "Trust in the scores where they are unsure."),
        _weight("support_weight", "Reward for a label that is confident somewhere nearby."),
        _weight("clique_weight", "Cost of each pixel that disagrees with the rest of its segment."),
        Parameter(
            "clique_truncation",
            float,
            0,
            0.5,
            "Share of a segment that may disagree before the cost stops growing.",
        ),
        _weight("clique_unary_weight", "Strength of a segment's mean score on its pixels."),
        Parameter("iterations", int, 0, 1000, "Mean-field updates; 0 keeps the network's labels."),
    )
}

_DENSE = {
    "smooth_sigma": 1,
    "smooth_weight": 3,
    "appearance_sigma": 67,
    "color_sigma": 3,
    "appearance_weight": 4,
    "iterations": 10,
}
_SEGMENTS = {"segment_sigma": 30, "segment_ratio": 0.5}
_CRF_RNN = {"smooth_sigma": 3, "appearance_sigma": 160, "color_sigma": 3, "iterations": 10}

# A model takes exactly the parameters for which it has a default.
MODELS: dict[str, Mapping[str, float]] = {
    "balanced": {
        "smooth_sigma": 1.5,
        "smooth_weight": 8,
        "appearance_sigma": 70,
        "color_sigma": 2,
        "brightness_sigma": 12,
        "appearance_weight": 6,
        "segment_sigma": 20,
        "segment_ratio": 0.35,
        "balance_sigma": 16,
        "balance_weight": 6,
        "score_weight": 0.35,
        "support_weight": 1.5,
        "iterations": 7,
    },
    "densecrf": _DENSE,
    "sp-crf": _DENSE,
    "dense-ho": _DENSE | _SEGMENTS,
    "dense-ho2": _DENSE | _SEGMENTS,
    "dense-potts": _DENSE
    | {"clique_weight": 3, "clique_truncation": 0.1, "clique_unary_weight": 0},
    "dense-potts3": _DENSE
    | {"clique_weight": 1, "clique_truncation": 0.1, "clique_unary_weight": 0},
    "crf-rnn": _CRF_RNN,
    "crf-rnn-ho": _CRF_RNN | _SEGMENTS,
}


@dataclass(frozen=True)
class Parameters:
    """A model and a checked value for each of its parameters. Make one with `resolve`."""

    model: str
    values: Mapping[str, float]

    def __getitem__(self, name: str) -> float:
        return self.values[name]

    @property
    def iterations(self) -> int:
        return int(self.values["iterations"])

    def replace(self, **values: float) -> "Parameters":
        """Return a copy with some values changed."""
        return resolve(self.model, self, **values)

    def to_toml(self) -> str:
        """Return the text of a parameter file. It holds every value, so no default can alter it."""
        lines = [f"format_version = {FORMAT_VERSION}", f'model = "{self.model}"']
        lines += [f"{name} = {value!r}" for name, value in self.values.items()]
        return "\n".join(lines) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a parameter file."""
        Path(path).write_text(self.to_toml(), encoding="utf-8")


ParameterSource = Parameters | Mapping[str, Any] | str | os.PathLike[str]


def resolve(
    model: str | None = None, params: ParameterSource | None = None, **values: Any
) -> Parameters:
    """Settle a model's parameters: keywords override ``params``, which overrides the defaults.

    Parameters
    ----------
    model : str
        A key of `MODELS`. By default the model that ``params`` names, or else ``balanced``.
        If ``params`` names another one, the values that both models have carry over.
    params : path, mapping or Parameters
        A parameter file, or its contents.
    **values
        Keys of `PARAMETERS`. None stands for a value that was not given.
    """
    if model is not None:
        check_name("model", model, MODELS)
    stored = _stored(params, model or DEFAULT_MODEL)
    model = model or stored.model
    settled = {name: stored.values.get(name, default) for name, default in MODELS[model].items()}
    given = {name: value for name, value in values.items() if value is not None}
    return Parameters(model, _checked(model, settled | given))


def _stored(params: ParameterSource | None, model: str) -> Parameters:
    """Return only the values that ``params`` states."""
    if isinstance(params, Parameters):
        return params
    if params is None or isinstance(params, Mapping):
        return _from_table(params or {}, model)

    def parse(table: Mapping[str, Any]) -> Parameters:
        if not table:
            raise InputError("the parameter file is empty; it needs lines such as iterations = 5")
        return _from_table(table, model)

    return read_toml(params, parse, "parameter file")


def _from_table(table: Mapping[str, Any], model: str) -> Parameters:
    values = dict(table)
    check_format_version(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    model = values.pop("model", model)
    if model == "grid":
        raise InputError("this is a grid model; it belongs to spcrf grid predict")
    check_name("model", model, MODELS)
    return Parameters(model, _checked(model, values))


def _checked(model: str, values: Mapping[str, Any]) -> dict[str, float]:
    for name in values:
        check_name("parameter", name, PARAMETERS)
        if name not in MODELS[model]:
            owners = ", ".join(other for other in MODELS if name in MODELS[other])
            raise InputError(f"the model {model} has no {name}; it is a parameter of {owners}")
    return {name: table.check(values[name]) for name, table in PARAMETERS.items() if name in values}
