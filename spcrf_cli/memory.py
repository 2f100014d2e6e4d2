"""Hold files back while too many large ones are in work. Results never depend on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

USABLE_SHARE = 0.8

_changed = threading.Condition()
_reserved = 0


@contextmanager
def reserve(size: int) -> Iterator[None]:
    """Wait until `size` bytes are free, or until no other file is in work."""
    global _reserved
    with _changed:
        _changed.wait_for(lambda: not _reserved or _reserved + size <= budget())
        _reserved += size
    try:
        yield
    finally:
        with _changed:
            _reserved -= size
            _changed.notify_all()


@cache
def budget() -> float:
    """Return the bytes that all workers together may use."""
    import psutil

    return USABLE_SHARE * min(psutil.virtual_memory().available, *group_limits(), float("inf"))


def group_limits(root: Path = Path("/")) -> list[int]:
    """Return the limits that Docker, Slurm and the like put on this process's control groups."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controller else "memory.max"
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):
                    path = root / "sys/fs/cgroup" / controller / level / file
                    limits.append(int(path.read_text()))
    return limits
