"""Exact duplicate detection by a hash of the normalized text."""

import re
from hashlib import blake2b

_RETWEET_PREFIX_PATTERN = re.compile(r"\s*(?:rt\s+@\w+\s*:\s*)+")
_LINK_PATTERN = re.compile(r"https?://\S+")


def compute_duplicate_key(text: str) -> int:
    """Return a signed 64-bit hash of `text` that ignores case, whitespace, links and "RT @a:".

    Projects and models store these keys, so changing the rule requires a migration. Texts without
    words are further distinguished by `domain.links.get_identifying_links`.
    """
    text = text.casefold()
    if retweet := _RETWEET_PREFIX_PATTERN.match(text):
        text = text[retweet.end() :]
    normalized_text = "".join(_LINK_PATTERN.sub("", text).split())
    digest = blake2b(normalized_text.encode("utf-8", "replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)
