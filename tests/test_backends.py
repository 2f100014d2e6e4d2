"""The conformance suite on each backend in main memory. tests/gpu runs it on the others."""

import pytest

from spcrf.backends import BACKENDS
from tests.conformance import CHECKS, one_plan_after_another_matches_the_reference

EXTRAS = {"pydensecrf": "pydensecrf.densecrf"}


@pytest.fixture(params=[name for name, backend in BACKENDS.items() if not backend.has_device])
def engine(request, extra):
    extra(EXTRAS.get(request.param, "spcrf"))
    return request.param


@pytest.mark.parametrize("name", CHECKS)
def test_conformance(engine, name):
    CHECKS[name](engine)


def test_plans_on_an_image_that_is_seldom_solved_and_a_volume_that_often_is(engine):
    one_plan_after_another_matches_the_reference(engine, (8, 12), (1, 1), often=False)
    one_plan_after_another_matches_the_reference(engine, (4, 5, 6), (2, 1, 1), often=True)
