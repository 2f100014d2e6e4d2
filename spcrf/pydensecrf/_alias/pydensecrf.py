"""Importing this as `pydensecrf` gives spcrf's own modules, so their classes exist only once."""

import sys

import spcrf.pydensecrf
from spcrf.pydensecrf import densecrf, eigen, utils

sys.modules.update(
    {
        "pydensecrf": spcrf.pydensecrf,
        "pydensecrf.densecrf": densecrf,
        "pydensecrf.eigen": eigen,
        "pydensecrf.utils": utils,
    }
)
