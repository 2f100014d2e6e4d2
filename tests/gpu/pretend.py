"""A pretended card for Triton's interpreter, as strict about where tensors lie as a real one.

Its tensors refuse to become arrays or to mix with the host's, and kernels take no others. It also
counts the memory that they hold.
"""

import weakref

import torch
from torch.utils import _pytree, backend_registration
from triton.runtime.interpreter import GridExecutor, InterpretedFunction

from spcrf.cuda import device as devices

_libraries, _counted = [], weakref.WeakSet()


class Memory:
    held = peak = 0
    limit = float("inf")

    @classmethod
    def count(cls, storage):
        if storage in _counted:
            return
        if cls.held + storage.nbytes() > cls.limit:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        _counted.add(storage)
        cls.held += storage.nbytes()
        cls.peak = max(cls.peak, cls.held)
        weakref.finalize(storage, cls._free, storage.nbytes())

    @classmethod
    def _free(cls, size):
        cls.held -= size


class OnCard(torch.Tensor):
    is_cuda = True
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        Memory.count(host.untyped_storage())
        layout = host.shape, host.stride(), host.storage_offset()
        self = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device="card:0")
        self.host = host
        return self

    def __repr__(self):
        return f"OnCard({self.host})"

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        def unwrap(tensor):
            if isinstance(tensor, cls):
                return tensor.host
            if tensor.ndim and operator is not torch.ops.aten.copy_.default:
                raise RuntimeError(f"{operator} got tensors on both the card and the host")
            return tensor

        inner_args, options = _pytree.tree_map_only(torch.Tensor, unwrap, (args, kwargs or {}))
        stays = (options.get("device") or torch.device("card")).type == "card"
        if "device" in options:
            options["device"] = "cpu"
        if operator is torch.ops.aten.convolution.default:  # cuDNN keeps ten bits, by default.
            inner_args = inner_args[0].half().float(), *inner_args[1:]
        result = operator(*inner_args, **options)
        if operator._schema.name.endswith("_"):
            return args[0]
        return _pytree.tree_map_only(torch.Tensor, cls, result) if stays else result


def install():
    """Make the card the engine's device, for the rest of this process."""
    backend_registration._setup_privateuseone_for_python_backend("card")
    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    for name in "empty.memory_format", "empty_strided", "arange.start", "arange.start_step":
        library.impl(name, _on_the_card(name), "PrivateUse1")

    launch, call, prepared = GridExecutor.__call__, InterpretedFunction.__call__, set()

    def launch_on_the_card(self, *args, **options):
        prepared.clear()
        return launch(self, *map(_as_pointer, args), **options)

    def call_helper(self, *args, **options):
        """The interpreter would spend most of its time preparing a module anew for each call."""
        if self.fn.__module__ in prepared:
            return self.rewrite()(*args, **options)
        prepared.add(self.fn.__module__)
        return call(self, *args, **options)

    GridExecutor.__call__, InterpretedFunction.__call__ = launch_on_the_card, call_helper
    devices.find_device = lambda wanted: wanted or torch.device("card:0")


def _on_the_card(name):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    return lambda *args, **options: OnCard(operator(*args, **options | {"device": "cpu"}))


def _as_pointer(argument):
    if isinstance(argument, tuple):
        return tuple(map(_as_pointer, argument))
    if not isinstance(argument, torch.Tensor):
        return argument
    assert isinstance(argument, OnCard), "a kernel got a tensor of the host"
    assert argument.is_contiguous(), "a kernel got a tensor with gaps"
    return argument.host
