from .methods import METHODS as METHODS
from .methods import SETTINGS as SETTINGS
from .methods import resolve_settings as resolve_settings
