"""The links that identify a tweet without words during duplicate detection."""

import re

_LINK_PATTERN = re.compile(r"https?://(\S+)", re.IGNORECASE)
_WORDLESS_TEXT_PATTERN = re.compile(
    r"(?:https?://\S+|[@#]\w+|(?:rt|via)(?=\s+@)|\W)*+", re.IGNORECASE
)


def is_wordless(text: str) -> bool:
    """Return whether `text` has nothing but links, mentions, hashtags and symbols."""
    return _WORDLESS_TEXT_PATTERN.fullmatch(text) is not None


def get_identifying_links(text: str) -> str:
    """Return the links of `text`, without their schemes, if it has no words, and otherwise "".

    The duplicate key ignores links, so two tweets are duplicates only if both their duplicate keys
    and their identifying links are equal.
    """
    return " ".join(_LINK_PATTERN.findall(text)) if is_wordless(text) else ""
