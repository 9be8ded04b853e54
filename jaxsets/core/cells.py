"""Users' text on its way to a spreadsheet."""

from typing import Any

FORMULA_SIGNS = tuple("=+-@＝＋－＠")  # noqa: RUF001


def as_text(value: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("north"), as_text(-3)
    ("'=1+1", 'north', -3)
    """
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS)
    return f"'{value}" if is_formula else value
