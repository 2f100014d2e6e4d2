"""The choices that hold for every image, checked against each other before any is read."""

from dataclasses import dataclass, replace

from spcrf._shared.arrays import Shape, size_text
from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Device
from spcrf.backends import BACKENDS, DEFAULT_BACKEND
from spcrf.backends.backend import Backend
from spcrf.models import MODELS
from spcrf.models.model import Facts, Model
from spcrf.models.plans import Plan
from spcrf.parameters import Parameters, ParameterSource, resolve, resolve_over
from spcrf.superpixels.methods import MOST_PIXELS, check_size


@dataclass(frozen=True, eq=False)
class Setup:
    """A model that holds its weights, with its parameters and engine. `set_up` makes one."""

    model: Model
    parameters: Parameters
    engine: str
    device: Device = None

    @property
    def backend(self) -> type[Backend]:
        return BACKENDS[self.engine]

    def on(self, device: Device = None) -> "Setup":
        """Settle the device, if the engine has one: by default, this thread's current one."""
        return replace(self, device=self.backend.find_device(device or self.device))

    def plan(self, facts: Facts) -> Plan:
        """Return the model's plan, or refuse it if the engine cannot solve it."""
        plan = self.model.plan(self.parameters.values, facts)
        if not self.backend.supports(plan):
            raise InputError(
                f"{self.engine} cannot express the model {self.model.name}; "
                f'give `engine="{DEFAULT_BACKEND}"`'
            )
        return plan

    def check(self, shape: Shape, classes: int, layers: int | None = None) -> None:
        """Refuse an input by what its headers say. `layers` counts the segments that it brings."""
        self.model.check_classes(classes)
        if layers is not None:
            self.model.check_layers(layers)
        for method, _ in self.model.layers if layers is None else ():
            try:
                check_size(method, shape)
            except InputError:  # Its remedy, another method, is not open to a model.
                raise InputError(
                    f"the model {self.model.name} segments by {method}, which takes flat images "
                    f"of up to {MOST_PIXELS[method]:,} pixels, not {size_text(shape)}; "
                    "give `segments=` made in another way"
                ) from None


def set_up(
    model: str | None = None,
    params: ParameterSource | None = None,
    weights: object = None,
    engine: str = DEFAULT_BACKEND,
    layers: int | None = None,
    **values: float | None,
) -> Setup:
    """Check these arguments of `spcrf.refine`, and read their files. `layers` counts `segments`."""
    parameters = resolve(model, params, **values)
    chosen = MODELS[parameters.model]
    if layers is not None:
        chosen.check_layers(layers)
    check_name("engine", engine, BACKENDS)
    chosen = chosen.with_weights(weights)
    if trained := chosen.trained_parameters:
        parameters = resolve_over(trained, model, params, values)
    setup = Setup(chosen, parameters, engine)
    setup.plan(Facts())
    return setup
