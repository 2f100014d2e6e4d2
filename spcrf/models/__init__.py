"""Models turn parameters, and facts about an input, into plans. Nothing here computes."""

from spcrf.models import crf_rnn, dense
from spcrf.models.balanced import BALANCED
from spcrf.models.learned import LEARNED
from spcrf.models.model import Model, Values
from spcrf.models.parameters import PARAMETERS, Parameter

DEFAULT_MODEL = LEARNED.name
MODELS: dict[str, Model] = {}
DEFAULTS: dict[str, Values] = {}


def register(model: Model, *new_parameters: Parameter) -> None:
    """Offer a model to `refine`, `tune`, parameter files and the commands."""
    PARAMETERS.update({parameter.name: parameter for parameter in new_parameters})
    MODELS[model.name], DEFAULTS[model.name] = model, model.defaults


for _model in (LEARNED, BALANCED, *dense.MODELS, *crf_rnn.MODELS):
    register(_model)
