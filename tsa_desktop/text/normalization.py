"""Normalize text for display and for models. Stored tweets are never modified."""

import html
import re

_MENTION_PATTERN = re.compile(r"(?<![A-Za-z0-9_])[@＠]\w+")
# Mojibake always contains a character other than ASCII, typographic punctuation and emoji.
_MOJIBAKE_HINT_PATTERN = re.compile("[^\0-\x7f‘’“”…–—\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]")
_PROFILE_LINK_PATTERN = re.compile(r"\b((?:twitter|x)\.com/)\w+", re.IGNORECASE)

_RETWEET_PREFIX_PATTERN = re.compile(r"\s*(?:RT\s+@\w+\s*:\s*)+", re.IGNORECASE)
_LINK_PATTERN = re.compile(r"(?:https?://|pic\.twitter\.com/)\S*")
_MENTION_RUN_PATTERN = re.compile(r"(?<!\w)@\w+(?:\s+@\w+)*")
_HASHTAG_PATTERN = re.compile(r"#\w+")
_WORD_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
_ELONGATION_PATTERN = re.compile(r"(\D)\1{3,}")
_SYMBOL_RUN_PATTERN = re.compile(r"[\u200d-\U0010ffff]+")
_SKIN_TONE_OR_SURROGATE_PATTERN = re.compile("[\U0001f3fb-\U0001f3ff\ud800-\udfff]")
_ALL_CAPS_PATTERN = re.compile(r"\b[A-Z]{3,}\b(?: [A-Z]+\b)*")
_QUOTE_TRANSLATION = str.maketrans("‘’“”", "''\"\"")


def fix_mojibake(text: str) -> str:
    """Return `text` with encoding errors repaired, such as "â€™" for an apostrophe."""
    if text.isascii() or not _MOJIBAKE_HINT_PATTERN.search(text):
        return text
    # Deferred, because the import would be a third of the run time of `tsa status`.
    from ftfy import fix_encoding

    return fix_encoding(text)


def normalize_mentions(text: str) -> str:
    """Return `text` with "user" for the account name in plain mentions and profile links.

    Stored models and the Excel packets of 0.2.0 depend on this exact output, so it must not change.
    It misses many names: use `masking.mask_text` for text that is shared.
    """
    return _PROFILE_LINK_PATTERN.sub(r"\1user", _MENTION_PATTERN.sub("@user", text))


def normalize_for_encoder(text: str) -> str:
    """Return `text` with emoji as names and hashtags as words, without links or account names.

    Encoder vocabularies contain no emoji. The starters were trained on this output, so changing a
    rule requires retraining them.
    """
    text = html.unescape(fix_mojibake(text))
    if retweet := _RETWEET_PREFIX_PATTERN.match(text):
        text = text[retweet.end() :]
    text = _MENTION_RUN_PATTERN.sub("@user", _LINK_PATTERN.sub(" ", text))
    text = _HASHTAG_PATTERN.sub(lambda match: _WORD_BOUNDARY_PATTERN.sub(" ", match[0]), text)
    if not text.isascii():
        text = _SKIN_TONE_OR_SURROGATE_PATTERN.sub("", text).translate(_QUOTE_TRANSLATION)
    text = _ELONGATION_PATTERN.sub(r"\1\1\1", text)
    if not text.isascii():
        # Deferred, because this module is imported at start-up and `emoji` is slow to import.
        from emoji import replace_emoji

        text = _SYMBOL_RUN_PATTERN.sub(
            lambda match: replace_emoji(match[0], _format_emoji_name), text
        )
    return " ".join(text.split())


def mark_all_caps(text: str) -> str:
    """Insert an arrow before each run of upper-case words, so that emphasis survives lower-casing.

    The starters were trained on this output, so changing the rule requires retraining them.
    """
    return _ALL_CAPS_PATTERN.sub(r"↑ \g<0>", text)


def _format_emoji_name(symbol: str, emoji_data: dict[str, str]) -> str:
    return f" ({emoji_data['en'].strip(':').replace('_', ' ')}) "
