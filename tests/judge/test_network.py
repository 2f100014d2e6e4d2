"""The network's graph, its runtime and the file of its weights."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import spcrf
from spcrf.judge.runtime import forward_with
from spcrf.judge.weights import SHIPPED, as_judge_weights, shipped_weights
from tests.scenes import blobs
from tests.test_stored_files import FIXTURES

WITHOUT_TORCH = """
import os, sys
import numpy as np
import spcrf

class Watch:
    def find_spec(self, name, *_):
        assert name != "torch"
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"

sys.meta_path.insert(0, Watch())
mask = np.tri(40, dtype=np.uint8)
spcrf.refine(200 * mask, mask)
assert "onnxruntime" in sys.modules
"""


@pytest.mark.parametrize("size", [(32, 32), (96, 160)])
def test_the_graph_is_the_network_as_it_is_defined(size, extra, rng):
    torch, network = extra("torch"), extra("spcrf.judge.network").Network()
    network.load_state_dict({k: torch.tensor(v) for k, v in shipped_weights().arrays.items()})
    ranges = (3, 0, 255), (1, -16, 16), (1, -1, 1)
    inputs = [np.float32(rng.uniform(low, high, (n, *size))) for n, low, high in ranges]
    expected = network(*(torch.from_numpy(each)[None] for each in inputs)).detach()[0, 0]
    np.testing.assert_allclose(forward_with(shipped_weights())(*inputs), expected, atol=2e-3)


def test_refining_loads_no_pytorch_and_reports_to_nobody():
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WITHOUT_TORCH]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr


def test_the_shipped_weights_are_small_and_name_their_data():
    assert SHIPPED.stat().st_size < 2_000_000
    assert "PASCAL VOC" in shipped_weights().note
    assert not shipped_weights().fine_tuned


def test_weights_are_saved_whole(tmp_path):
    replace(shipped_weights(), note="Mine: é", fine_tuned=True).save(tmp_path / "mine")
    found = as_judge_weights(tmp_path / "mine")
    assert (found.note, found.fine_tuned) == ("Mine: é", True)
    np.testing.assert_equal(dict(found.arrays), dict(shipped_weights().arrays))


def rewritten(**changes):
    return lambda path: np.savez(path, **{**np.load(SHIPPED), **changes})


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "cannot read the weights"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:5000]), "not whole weights"),
        (lambda path: path.write_bytes((FIXTURES / "crf_rnn_weights.npz").read_bytes()), "crf-rnn"),
        (rewritten(learned_format_version=2), "upgrade"),
        (rewritten(**{"head.bias": np.zeros(3)}), "not the network's"),
        (rewritten(**{"head.bias": np.full(16, np.nan)}), "not finite"),
    ],
)
def test_other_files_are_refused_by_name(write, message, tmp_path):
    write(tmp_path / "mine.npz")
    with pytest.raises(spcrf.InputError, match=f"mine.npz: .*{message}"):
        spcrf.refine(*blobs()[:2], weights=tmp_path / "mine.npz")


@pytest.mark.parametrize("shape", [(16, 72), (64, 8)])
def test_muon_steps_as_pytorchs_does(shape, extra, rng):
    torch, muon = extra("torch"), extra("spcrf.training.muon")
    mine, theirs = (torch.ones(shape, requires_grad=True) for _ in range(2))
    optimizer = muon.Muon([mine], 0.1)
    reference = torch.optim.Muon([theirs], 0.5, 0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        mine.grad = theirs.grad = torch.from_numpy(rng.standard_normal(shape, np.float32))
        optimizer.step(0.5)
        reference.step()
    np.testing.assert_allclose(mine.detach(), theirs.detach(), atol=0.03)
