"""The files that matplotlib draws."""

from pathlib import Path

EXTENSIONS = (".png", ".svg", ".pdf")


def figure_path(path: Path, name: str) -> Path:
    """Return `path`, or a PNG of this `name` within it if it is a folder."""
    return path / f"{name}.png" if path.is_dir() or not path.suffix else path


def figure_format(path: Path) -> str | None:
    """Return matplotlib's name for the format that `path` asks for."""
    return path.suffix[1:].lower() if path.suffix.lower() in EXTENSIONS else None
