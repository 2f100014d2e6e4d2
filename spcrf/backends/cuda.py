"""Plans solved on an NVIDIA GPU by `spcrf.cuda`, which is loaded only when it is first used."""

from importlib.util import find_spec

from spcrf._shared.errors import InputError
from spcrf._shared.typing import Device
from spcrf.backends.backend import Backend, Solution
from spcrf.backends.scene import MOST_BANDS
from spcrf.cuda import limits
from spcrf.models.plans import Plan


class CudaBackend(Backend):
    """It keeps nothing on the card from one plan to the next."""

    has_device = True

    @staticmethod
    def supports(plan: Plan) -> bool:
        return not plan.cliques

    @staticmethod
    def device_of(array: object) -> Device:
        return getattr(array, "device", None) if getattr(array, "is_cuda", False) else None

    @staticmethod
    def find_device(wanted: Device = None) -> Device:
        if not (find_spec("torch") and find_spec("triton")):
            raise InputError(
                "the engine cuda needs PyTorch and Triton, on Linux: pip install 'spcrf[cuda]', "
                'or give `engine="numba"`'
            )
        from spcrf.cuda.device import find_device

        return find_device(wanted)

    @staticmethod
    def most_pixels(plan: Plan, axes: int, classes: int, bands: int) -> int:
        return limits.most_pixels(corner_counts(plan, axes, bands), classes)

    def solve(self, plan: Plan) -> Solution:
        from spcrf.cuda.device import refining_on
        from spcrf.cuda.inference import mean_field
        from spcrf.cuda.unary import Unary

        assert self.device is not None
        # The host's part comes first, while other threads have the card.
        unary = Unary(self.scores, self.shape, self.window, self.device)
        features = {kernel: self.scene.features(kernel) for kernel in plan.kernels}
        with refining_on(self.device):
            return mean_field(unary, features, self.scene.colors.valid, plan)


def corner_counts(plan: Plan, axes: int, bands: int) -> list[int]:
    """Return the corners of a simplex, in each of a plan's lattices."""
    # A caller's segment-filtered images may be in colour when the image is grey.
    colors = min(max(bands, 3), MOST_BANDS)
    return [axes + 1 + (0 if kernel.color_sigma is None else colors) for kernel in plan.kernels]
