import io
import os
import pickle
from collections import OrderedDict

import numpy as np
import pytest

from spcrf import InputError
from spcrf_cli.formats.pickles import load_arrays


def round_trip(content, protocol=4):
    return load_arrays(io.BytesIO(pickle.dumps(content, protocol)))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_in_every_layout(rng, protocol):
    array = rng.random((3, 4, 5))
    arrays = [array, array.T, array.transpose(1, 0, 2), array.astype(">f2"), array > 0.5, array[:0]]
    content = OrderedDict((np.int64(key), value) for key, value in enumerate(arrays))
    loaded = round_trip(np.array({**content, "name": "cat", "peak": np.float32(0.5)}), protocol)
    assert (loaded.pop("name"), loaded.pop("peak")) == ("cat", 0.5)
    assert list(loaded) == list(content)
    for key, value in content.items():
        np.testing.assert_array_equal(loaded[key], value)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64"])
def test_tensors_become_arrays(extra, dtype):
    torch = extra("torch")
    tensor = torch.arange(60).reshape(3, 4, 5).to(getattr(torch, dtype))
    views = [tensor, tensor[1:, ::2].transpose(1, 2), tensor[:0]]
    for loaded, view in zip(round_trip(views), views, strict=True):
        assert type(loaded) is np.ndarray
        np.testing.assert_array_equal(loaded, view.double().numpy())


def test_nothing_that_a_file_names_is_called(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"mkdir.*--allow-pickle"):
        round_trip({"scores": np.zeros((2, 2)), "extra": MakesFolder()})
    assert not (tmp_path / "ran").exists()
