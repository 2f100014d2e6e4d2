"""The table of file formats. Each opens a file as a `Raster`; an entry in `FORMATS` adds one."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from spcrf._shared.arrays import as_array
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf_cli.errors import reading
from spcrf_cli.formats import nnunet, sidecars
from spcrf_cli.formats.npy import open_npy, open_npz
from spcrf_cli.formats.pictures import encode_png, open_picture
from spcrf_cli.formats.pytorch import open_pt
from spcrf_cli.formats.raster import Raster
from spcrf_cli.formats.text import longest_ending
from spcrf_cli.formats.windows import FileArray


class Use(enum.Flag):
    """What a format's files are looked for as, and their nature."""

    IMAGE = enum.auto()
    MASK = enum.auto()
    SCORES = enum.auto()
    LAYER = enum.auto()
    ANY = IMAGE | MASK | SCORES | LAYER
    PICTURE = enum.auto()  # flat, and its bands are colours
    ARRAY = enum.auto()  # bare numbers, which in a folder shared with images are the scores


class Format(NamedTuple):
    """`open` gives a `Raster`, or an array, or a dictionary or list with some of either."""

    extensions: tuple[str, ...]
    uses: Use
    open: Callable[..., object]  # takes a path
    encode: Callable[[Raster], bytes] | None = None
    has_pickles: bool = False  # then `open` also takes `allow_pickle`

    def file(self, raster: Raster) -> tuple[bytes, str]:
        """Return a file's content and extension."""
        assert self.encode
        return self.encode(raster), self.extensions[0]


def _lazy(module: str, name: str) -> Callable[..., Any]:
    """Stand in for a function of a module that is slow to import."""
    return lambda *given: getattr(import_module(f"{__name__}.{module}"), name)(*given)


_PHOTOGRAPH = Use.IMAGE | Use.MASK | Use.SCORES | Use.PICTURE
PNG = Format((".png",), Use.ANY | Use.PICTURE, open_picture, encode_png)
TIFF = Format((".tif", ".tiff"), Use.ANY, _lazy("tiff", "open_tiff"), _lazy("tiff", "encode_tiff"))
NIFTI = [
    Format((extension,), Use.ANY, _lazy("nifti", "open_nifti"), _lazy("nifti", encoder))
    for extension, encoder in ((".nii", "encode_nifti"), (".nii.gz", "encode_nifti_gz"))
]
FORMATS = [
    PNG,
    TIFF,
    *NIFTI,
    Format((".jpg", ".jpeg", ".webp", ".ppm", ".pgm"), _PHOTOGRAPH, open_picture),
    Format((".bmp",), _PHOTOGRAPH | Use.LAYER, open_picture),
    Format((".gif",), Use.MASK | Use.SCORES | Use.PICTURE, open_picture),
    Format((".npy",), Use.ANY | Use.ARRAY, open_npy, has_pickles=True),
    Format((".npz",), Use.ANY | Use.ARRAY, open_npz, has_pickles=True),
    Format((".pt", ".pth"), Use.SCORES | Use.ARRAY, open_pt, has_pickles=True),
    Format((".mat",), Use.SCORES | Use.ARRAY, _lazy("matlab", "open_mat")),
    Format((".h5", ".hdf5"), Use.SCORES | Use.ARRAY, _lazy("hdf5", "open_hdf5")),
]


def extensions(uses: Use) -> set[str]:
    """Return the extensions of the formats that have any of these uses."""
    return {extension for each in FORMATS if each.uses & uses for extension in each.extensions}


def is_named_as(path: Path, uses: Use) -> bool:
    return longest_ending(path.name.lower(), extensions(uses)) is not None


def format_of(path: Path) -> Format:
    table = {extension: each for each in FORMATS for extension in each.extensions}
    if extension := longest_ending(path.name.lower(), table):
        return table[extension]
    raise InputError(f"its extension is none of {', '.join(sorted(table))}")


def open_file(path: Path, allow_pickle: bool = False) -> object:
    """Return all that a file holds, as far as possible still unread."""
    owner = format_of(path)
    content = owner.open(path, allow_pickle) if owner.has_pickles else owner.open(path)
    if nnunet.is_export(content, path):
        return nnunet.with_properties(content, path, allow_pickle)
    return sidecars.with_sidecars(content, path) if isinstance(content, Raster) else content


def open_raster(path: Path, what: str) -> Raster:
    """Open a file that holds one raster. `what` is, say, "an image"."""
    with reading(path, what):
        return pick(path, open_file(path), remedy=f"save {what} alone")


def pick(path: Path, content: Any, key: str | None = None, remedy: str | None = None) -> Raster:
    """Return the array under `key`, or else the only one that has two axes or more."""
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping):
        content, key = {"": content}, None
    key = key and key.removeprefix("/")  # as HDF5 paths are often written
    arrays = {str(name): v for name, v in content.items() if len(getattr(v, "shape", ())) >= 2}
    if not key:  # MATLAB gives two axes to a list of names, too
        arrays = {name: v for name, v in arrays.items() if sorted(v.shape)[-2] > 1} or arrays
    if not arrays:
        raise InputError("it holds no array with rows and columns; save it as a NumPy array")
    if key not in arrays and (key or len(arrays) > 1):
        held = ", ".join(f"{name} {tuple(array.shape)}" for name, array in [*arrays.items()][:8])
        cause = f"it holds {held}{f' but no {key}' if key else ''}"
        if remedy:
            raise InputError(f"{cause}; {remedy}")
        raise OpenQuestion(f"{cause}; pick one with --key", "key", tuple(arrays))
    found = arrays[key or next(iter(arrays))]
    if not isinstance(found, Raster):
        found = Raster(found if isinstance(found, FileArray) else as_array(found, "its content"))
    return replace(found, path=path)
