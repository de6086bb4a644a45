"""Mask account names, e-mail addresses and people's names in text that is shared.

On 513,800 public texts, `mask_text` took about 11 µs per text and left an `@word` in 74 of them.
Those were times of day and words such as "d@mn".
"""

import re
import unicodedata
from collections.abc import Callable, Iterable

from tsa_desktop.text.tokenization import FUNCTION_WORDS

USER_MASK, EMAIL_MASK, LINK_MASK, NAME_MASK = "@user", "(e-mail)", "https://…", "(annotator)"

# Thai, Lao and CJK, which put no space between a word and an address or a name.
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u2e80-\ud7ff"
_ADDRESS_CHAR = rf"[^\W{_UNSPACED_SCRIPTS}]"
_DOT = r"(?:\.|[\[(]dot[\])])"
_DOMAIN_LABEL = rf"(?:{_ADDRESS_CHAR}|-){{1,63}}+"
# A domain may lack its suffix if it is a mail provider's, or if the platform truncated the text.
_EMAIL = rf"""(?<!{_ADDRESS_CHAR}) {_ADDRESS_CHAR}++ (?:[.+'%-]{_ADDRESS_CHAR}++){{0,8}}
    (?: (?:[@＠]|%40|[\[(]at[\])]) (?:{_DOMAIN_LABEL}{_DOT}){{1,8}} [^\W\d]{_ADDRESS_CHAR}*
      | [@＠] (?: (?:gmail|hotmail|yahoo|outlook|icloud)\b | {_DOMAIN_LABEL}(?=\.?…) ) )"""
# Instagram and Bluesky handles contain dots. A capital after a dot starts a sentence instead.
_HANDLE = r"\w+ (?: \. (?!https?:) (?-i:[a-z0-9_])\w* )*"
_TIME = r"\d\d? (?: (?:[:.]\d\d)?[ap]m | [:.]\d\d ) \b"
# "d@mn" and "amig@s" are single words, unlike "RT@ab".
_INSIDE_WORD = r"(?<=[a-z]) (?<!\b[rm]t) (?<!\bvia) (?<!\bcc) @ (?-i:[a-z]{1,2}) (?![\w@＠])"
_MENTION = rf"(?!{_INSIDE_WORD}) (?![@＠]{_TIME}) (?:[@＠]{_HANDLE})+"
_PROFILE_PREFIX = r"""
    (?: (?<!pic\.)twitter | \bx ) \.com/ (?:\#(?:!|%21)/ | i/user/)? @?
        (?! (?:i|intent|search|hashtag|share|home)\b )
  | \b(?: instagram\.com/ (?:stories/)? (?! (?:p|reels?|tv|explore)\b )
        | (?:facebook|fb)\.com/ (?:profile\.php\?id= | people/ | pages/)?
            (?! (?:groups|events|watch|share)\b )
        | linkedin\.com/in/ | youtube\.com/(?:user|c|channel)/ | reddit\.com/u(?:ser)?/
        | bsky\.app/profile/ | (?:t|wa)\.me/ | twitch\.tv/ | github\.com/ )"""
_QUERY_PREFIX = r"""(?:[?&]|&amp;) (?:screen_name|user_?name|user_id|via) = (?:@|%40)?
  | (?:[?&]q=|\+|%20) (?:from|to)(?::|%3A)
  | (?:[=/+]|%20) %40"""
_IDENTIFIER_PATTERN = re.compile(
    rf"""(?P<profile>{_PROFILE_PREFIX}) [\w%+]+ (?:[.-][\w%]+)*
      | (?P<query>{_QUERY_PREFIX}) \w+
      | (?P<reddit>(?<![\w/]) /? (?-i:u)/) [a-z0-9_][\w-]{{2,}}
      | (?P<email>{_EMAIL})
      | (?P<mention>{_MENTION})""",
    re.IGNORECASE | re.VERBOSE,
)
# Every identifier contains a hint and no whitespace, so other tokens need no search.
_IDENTIFIER_HINT_PATTERN = re.compile(r"[@＠=%]|[\[(][aA][tT][\])]|/(?<!:/)(?<!://)(?<!//t\.co/)")
_CANDIDATE_TOKEN_PATTERN = re.compile(rf"(?<!\S)\S*?(?:{_IDENTIFIER_HINT_PATTERN.pattern})\S*")
_LINK_PATTERN = re.compile(r"(?:https?://|\bwww\.|pic\.twitter\.com/)\S+", re.IGNORECASE)


def mask_text(text: str, *, mask_links: bool = False) -> str:
    """Return `text` without account names (mentions and profile links) and e-mail addresses.

    With `mask_links`, every other link is replaced too. The rules may change between releases,
    so model features must not depend on this function.
    """
    if mask_links:
        text = replace_links(text)
    return _replace_identifiers(text, _get_replacement)


def replace_links(text: str) -> str:
    """Return `text` with LINK_MASK in place of each link."""
    return _LINK_PATTERN.sub(LINK_MASK, text)


def remove_identifiers(text: str) -> str:
    """Return `text` with a space in place of everything that `mask_text` would replace."""
    return _replace_identifiers(text, " ")


def _replace_identifiers(text: str, replacement: str | Callable[[re.Match[str]], str]) -> str:
    if not _IDENTIFIER_HINT_PATTERN.search(text):
        return text
    return _CANDIDATE_TOKEN_PATTERN.sub(
        lambda token: _IDENTIFIER_PATTERN.sub(replacement, token[0]), text
    )


def _get_replacement(match: re.Match[str]) -> str:
    if match["email"]:
        return EMAIL_MASK
    if mentions := match["mention"]:
        return USER_MASK * (mentions.count("@") + mentions.count("＠"))
    return f"{match['profile'] or match['query'] or match['reddit']}user"


_LETTER = rf"[^\W\d_{_UNSPACED_SCRIPTS}]"
_CASE_CHANGE = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_NAME_START = rf"(?:(?<!{_LETTER})|(?!{_LETTER})|{_CASE_CHANGE})"
_NAME_END = rf"(?:(?!{_LETTER})|(?<!{_LETTER})|{_CASE_CHANGE})"
_MIN_NAME_LETTERS, _MIN_NAME_PART_LETTERS = 2, 3


class NameMasker:
    """Replaces people's names with NAME_MASK, in any case and with or without accents.

    Each word of a name is masked on its own too. Names and words in `generic_terms`, which must be
    case-folded, identify nobody and are skipped, as are numbers and single letters.
    """

    def __init__(self, names: Iterable[str], generic_terms: Iterable[str] = ()) -> None:
        terms = set()
        for name in names:
            parts = (part.strip(",()") for part in name.split())
            terms |= {part for part in parts if _count_letters(part) >= _MIN_NAME_PART_LETTERS}
            if _count_letters(name) >= _MIN_NAME_LETTERS:
                terms.add(name)
        ignored_terms = set(generic_terms)
        terms = {term for term in terms if term.casefold() not in ignored_terms}
        terms |= {variant for term in terms for variant in _get_accent_variants(term)}
        patterns = (
            r"[\s_.-]*".join(map(re.escape, term.split()))
            for term in sorted(terms, key=len, reverse=True)
        )
        self._pattern = re.compile(
            f"{_NAME_START}(?:{'|'.join(patterns) or '(?!)'}){_NAME_END}", re.IGNORECASE
        )

    def mask_names(self, text: str) -> str:
        """Return `text` without the names. A lower-case "will" or "may" is not a name."""
        return self._pattern.sub(
            lambda match: match[0] if match[0] in FUNCTION_WORDS else NAME_MASK, text
        )

    def mask_all(self, text: str, *, mask_links: bool = False) -> str:
        """Return `text` without the names and without everything that `mask_text` replaces."""
        return self.mask_names(mask_text(text, mask_links=mask_links))


def _count_letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _get_accent_variants(term: str) -> tuple[str, str]:
    """Return `term` with decomposed accents, as in macOS file names, and without accents."""
    decomposed = unicodedata.normalize("NFD", term)
    return decomposed, "".join(char for char in decomposed if not unicodedata.combining(char))
