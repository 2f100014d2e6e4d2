import numpy as np
import pytest

from spcrf.engine.memory import _Loan, aligned


@pytest.fixture(autouse=True)
def _nothing_spare(monkeypatch):
    monkeypatch.setattr(_Loan, "spare", {})


def test_a_block_is_reused_only_when_its_last_view_is_gone():
    first = aligned((1 << 18,))
    address, view = first.ctypes.data, first[5:].view(np.int32)
    del first
    second = aligned((1 << 18,))
    assert not np.shares_memory(second, view)
    view[:] = 7
    del view
    third = aligned((200_000,), zeroed=True)
    assert third.ctypes.data == address
    assert address % 64 == 0
    assert not third.any()


def test_idle_memory_is_bounded():
    arrays = [aligned((1 << power,), np.uint8) for power in (25, 24, 23) for _ in range(8)]
    del arrays
    spare = sum(block.nbytes for block in _Loan.spare.values())
    assert 2**27 < spare <= 2**28
