import pytest


@pytest.fixture(scope="session")
def original(extra):
    """pydensecrf itself, with its three modules imported."""
    for module in "densecrf", "eigen", "utils":
        extra(f"pydensecrf.{module}")
    return extra("pydensecrf")
