"""A model's parameters, settled from its defaults, keywords and the TOML file that stores them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError
from spcrf._shared.toml_files import check_format_version, read_toml
from spcrf._shared.typing import FilePath
from spcrf.models import DEFAULT_MODEL, DEFAULTS
from spcrf.models.parameters import PARAMETERS

__all__ = ["DEFAULT_MODEL", "MODELS", "PARAMETERS", "Parameters", "resolve"]

FORMAT_VERSION = 1
MODELS = DEFAULTS
"""Each model's defaults. It takes exactly the parameters for which it has one."""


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

    def save(self, path: FilePath) -> None:
        """Write a parameter file."""
        Path(path).write_text(self.to_toml(), encoding="utf-8")


ParameterSource = Parameters | Mapping[str, object] | FilePath


def resolve(
    model: str | None = None, params: ParameterSource | None = None, **values: float | None
) -> Parameters:
    """Settle a model's parameters: keywords override ``params``, which overrides the defaults.

    Parameters
    ----------
    model : str
        A key of `MODELS`. By default the model that ``params`` names, or else ``learned``.
        If ``params`` names another one, the values that both models have carry over.
    params : path, mapping or Parameters
        A parameter file, or its contents.
    **values
        Keys of `PARAMETERS`. None stands for a value that was not given.
    """
    return resolve_over({}, model, params, values)


def resolve_over(
    defaults: Mapping[str, float],
    model: str | None,
    params: ParameterSource | None,
    values: Mapping[str, float | None],
) -> Parameters:
    """Do what `resolve` does, with some other `defaults`, such as those saved with weights."""
    if model is not None:
        check_name("model", model, MODELS)
    stored = _stored(params, model or DEFAULT_MODEL)
    model = model or stored.model
    known = {**defaults, **stored.values}
    settled = {name: known.get(name, default) for name, default in MODELS[model].items()}
    given = {name: value for name, value in values.items() if value is not None}
    return Parameters(model, _checked(model, settled | given))


def _stored(params: ParameterSource | None, model: str) -> Parameters:
    """Return only the values that ``params`` states."""
    if isinstance(params, Parameters):
        return params
    if params is None or isinstance(params, Mapping):
        return _from_table(params or {}, model)

    def parse(table: Mapping[str, object]) -> Parameters:
        if not table:
            raise InputError("the parameter file is empty; it needs lines such as iterations = 5")
        return _from_table(table, model)

    return read_toml(params, parse, "parameter file")


def _from_table(table: Mapping[str, object], model: str) -> Parameters:
    values = dict(table)
    check_format_version(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    model = str(values.pop("model", model))
    if model == "grid":
        raise InputError("this is a grid model; it belongs to spcrf grid predict")
    check_name("model", model, MODELS)
    return Parameters(model, _checked(model, values))


def _checked(model: str, values: Mapping[str, object]) -> dict[str, float]:
    for name in values:
        check_name("parameter", name, PARAMETERS)
        if name not in MODELS[model]:
            owners = ", ".join(other for other in MODELS if name in MODELS[other])
            raise InputError(f"the model {model} has no {name}; it is a parameter of {owners}")
    return {name: table.check(values[name]) for name, table in PARAMETERS.items() if name in values}
