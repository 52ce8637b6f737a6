"""HTML in which every value is escaped unless it was built here."""

from importlib.resources import files
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

STYLE = files(__package__).joinpath("style.css").read_text("utf-8")


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. A child may be a list of children, and None is left out anywhere.

    Attributes are spelt with underscores: `class_`, `data_action`.
    """
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(*children)}</{name}>")


def join(*children: Any) -> Markup:
    given = (child for child in children if child is not None)
    return Markup(
        "".join(join(*each) if isinstance(each, list) else escape(each) for each in given)
    )


def note(*children: object) -> Markup:
    return tag("p", *children, class_="wb-note")


def problem(message: object) -> Markup:
    return tag("pre", str(message), class_="wb-problem")


def whole(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}"


def significant(value: Any, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent."""
    if pd.isna(value):
        return ""
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def brief(value: Any) -> str:
    """One decimal, unless the value is large or whole."""
    return whole(value) if pd.isna(value) or value >= 100 else f"{value:.1f}".removesuffix(".0")


def counted(count: float, noun: str) -> str:
    return f"{brief(count)} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


class Page:
    """Finished HTML, as the result of a notebook's cell."""

    def __init__(self, *children: object) -> None:
        self._body = tag("div", *children, class_="wb mathjax_ignore tex2jax_ignore")

    def _repr_html_(self) -> str:
        return f"<style>{STYLE}</style>{self._body}"
