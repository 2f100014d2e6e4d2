"""Build HTML and SVG so that any plain string stays text."""

import html
from collections.abc import Iterable


class Markup(str):
    """A string that is HTML already."""

    __slots__ = ()


def join(*children: object) -> Markup:
    """Join markup, escaped text, and iterables of both. None adds nothing."""
    parts: list[str] = []
    for child in children:
        if isinstance(child, Markup):
            parts.append(child)
        elif isinstance(child, Iterable) and not isinstance(child, str):
            parts.append(join(*child))
        elif child is not None:
            parts.append(html.escape(str(child)))
    return Markup("".join(parts))


def tag(selector: str, /, *children: object, **attributes: object) -> Markup:
    """Return an element, named as in CSS: "td.gain". Underscores in attributes become dashes."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    pairs = "".join(
        f' {key.replace("_", "-")}="{join(round(value, 1) if isinstance(value, float) else value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("img", "input", "meta") else f"</{name}>"
    return Markup(f"<{name}{pairs}>{join(*children)}{end}")


def direction(change: float) -> str:
    """Return the CSS class for a change."""
    return "gain" if change >= 0.005 else "loss" if change <= -0.005 else "level"
