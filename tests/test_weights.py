import os

import h5py
import numpy as np
import pytest

import spcrf
from spcrf.weights import NAMES, Weights, as_weights
from tests.scenes import blobs

MATRICES = np.random.default_rng(0).normal(size=(3, 3, 3)).astype(np.float32)
NAMED = dict(zip(NAMES, MATRICES, strict=True))


def assert_read(source):
    np.testing.assert_array_equal(as_weights(source).matrices, MATRICES)


def test_saved_weights_come_back_and_refine_reads_them(tmp_path):
    Weights(*MATRICES).save(tmp_path / "weights.npz")
    assert_read(tmp_path / "weights.npz")
    image, logits, _ = blobs()
    from_file, from_memory = (
        spcrf.refine(image, logits, model="crf-rnn", weights=weights).probabilities
        for weights in (str(tmp_path / "weights.npz"), NAMED)
    )
    np.testing.assert_array_equal(from_file, from_memory)


@pytest.mark.parametrize("wrapper", [None, "state_dict", "model", "model_state_dict"])
@pytest.mark.parametrize("zipped", [True, False])
def test_pytorch_checkpoints(wrapper, zipped, tmp_path, extra):
    torch = extra("torch")
    state = {f"crfrnn.{name}": torch.from_numpy(matrix) for name, matrix in NAMED.items()}
    state["conv1_1.weight"] = torch.zeros(4, 3, 3, 3)
    content = {wrapper: state, "epoch": 7} if wrapper else state
    torch.save(content, tmp_path / "w.PTH", _use_new_zipfile_serialization=zipped)
    assert_read(tmp_path / "w.PTH")


def test_a_checkpoint_runs_no_code(tmp_path, extra):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    extra("torch").save({"model": MakesAFolder()}, tmp_path / "w.pth")
    with pytest.raises(spcrf.InputError, match="plain arrays"):
        as_weights(tmp_path / "w.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("key", ["crfrnn/crfrnn/{}:0", "model_weights/crfrnn/{}:0", "crfrnn/{}"])
def test_keras_files_have_the_opposite_sign(key, tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["conv1_1/conv1_1/kernel:0"] = np.zeros((3, 3, 3, 4))
        for name, matrix in NAMED.items():
            file[key.format(name)] = -matrix if name == "compatibility_matrix" else matrix
            file[f"optimizer_weights/{key.format(name)}"] = np.zeros((3, 3))
    assert_read(tmp_path / "w.h5")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({NAMES[0]: np.eye(4)}, "square and of one size"),
        ({NAMES[1]: np.full((3, 3), np.nan)}, "diverged"),
        ({f"other.{NAMES[2]}": np.eye(3)}, "found 2"),
        ({"format_version": 2}, "upgrade spcrf"),
    ],
)
def test_wrong_contents_name_the_file(changes, message, tmp_path):
    np.savez(tmp_path / "w.npz", **NAMED | changes)
    with pytest.raises(spcrf.InputError, match=rf"w\.npz: .*{message}"):
        as_weights(tmp_path / "w.npz")


@pytest.mark.parametrize("name", ["w.npz", "w.h5", "w.pth", "w.caffemodel"])
@pytest.mark.parametrize("content", [None, b"", b"PK\x03\x04 cut short"])
def test_unreadable_files_give_one_line(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(spcrf.InputError, match=name) as refusal:
        as_weights(tmp_path / name)
    assert "\n" not in str(refusal.value)
