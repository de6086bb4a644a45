"""Escape text that a spreadsheet would evaluate as a formula (CSV injection)."""

import re

# Text that already looks escaped is escaped again, so that unescaping is an exact inverse.
FORMULA_PATTERN = re.compile(r"^'*[=+\-@\t\r]")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if it starts like a formula."""
    return f"'{text}" if FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` added to `text`."""
    return text[1:] if text.startswith("'") and FORMULA_PATTERN.match(text) else text
