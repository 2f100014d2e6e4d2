"""Cut-outs as files: one of each image's foreground, and a folder with one for each instance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spcrf._shared.colors import Colors
from spcrf._shared.errors import InputError
from spcrf._shared.typing import ImageLike
from spcrf.instances.cutouts import cut_out
from spcrf_cli.datasets.images import ImageFile
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.formats import PNG
from spcrf_cli.formats.raster import UPRIGHT, Raster
from spcrf_cli.running.guard import inputs_in
from spcrf_cli.running.outputs import Output
from spcrf_cli.running.records import FOLDER, Record

_ROLE = "instance"


def check_flat(image: ImageFile) -> None:
    if len(image.shape) != 2:
        raise InputError("a volume cannot be cut out as a picture; leave out `cutouts=`")


def cutout_file(
    image: ImageFile, upright: bool, colors: Colors, mask: ImageLike
) -> tuple[bytes, str]:
    """Return a PNG that shows the same way up as its image."""
    rgba = cut_out(Colors(image.shown(colors), colors.valid), mask)
    return PNG.file(Raster(rgba, "YXS", orientation=UPRIGHT if upright else image.orientation))


@dataclass(frozen=True)
class InstanceCutouts:
    """Writes ``folder/STEM/NAME.png``. It is told the `inputs`, which a worker cannot look up."""

    folder: Path
    overwrite: bool
    inputs: Mapping[Path, frozenset[str]]

    @classmethod
    def of(cls, folder: Path, pairs: Sequence[Pair], overwrite: bool) -> Self:
        folder = folder.absolute()
        inputs = inputs_in(folder / pair.spelling for pair in pairs if not pair.problem)
        return cls(folder, overwrite, {place: names for place, names in inputs.items() if names})

    def write(self, stem: str, names: Sequence[object], files: Iterable[tuple[bytes, str]]) -> None:
        """Write an image's cut-outs, and remove those of instances that it no longer has."""
        place = self.folder / stem
        inputs = self.inputs.get(place, frozenset())
        outputs = [Output(place, str(name), _ROLE, inputs) for name in names]
        for output, file in zip(outputs, files, strict=True):
            output.write(*file, overwrite=self.overwrite)
        records = set((place / FOLDER).glob(f"*.{_ROLE}.json"))
        for older in records.difference(output.record_path for output in outputs):
            for path in Record.read(older).own_paths():
                if path.name.casefold() not in inputs:
                    path.unlink()
            older.unlink()
