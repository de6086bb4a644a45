"""Text cleaning and tokenization settings.

The fields of `Cleaning` define the GUI editor, the command-line options and the settings stored
with a model.
"""

from dataclasses import dataclass, field, fields
from typing import Any

from tsa_desktop.domain.errors import InvalidArgumentError

KEEP, REMOVE, MARK = "keep", "remove", "mark"
_KEEP_OR_REMOVE = {KEEP: "Keep", REMOVE: "Remove"}


def _define_step(default: str | int, title: str, choices: dict[Any, str]) -> Any:
    return field(default=default, metadata={"title": title, "choices": choices})


def _build_placeholder_choices(placeholder: str) -> dict[str, str]:
    return {**_KEEP_OR_REMOVE, MARK: f"Replace with {placeholder}"}


@dataclass(frozen=True)
class Cleaning:
    """The steps that convert a text to tokens.

    Each field's metadata contains its `title`, and `choices`, which maps each allowed value to its
    title.
    """

    case: str = _define_step("lower", "Case", {"lower": "Lower case", KEEP: "Keep"})
    punctuation: str = _define_step(REMOVE, "Punctuation", _KEEP_OR_REMOVE)
    numbers: str = _define_step(REMOVE, "Numbers", _build_placeholder_choices("<number>"))
    links: str = _define_step(REMOVE, "Links", _build_placeholder_choices("<link>"))
    emails: str = _define_step(REMOVE, "E-mail addresses", _build_placeholder_choices("<email>"))
    html: str = _define_step(REMOVE, "HTML", _KEEP_OR_REMOVE)
    mentions: str = _define_step(REMOVE, "Mentions", _build_placeholder_choices("<user>"))
    hashtags: str = _define_step(
        "split", "Hashtags", {**_KEEP_OR_REMOVE, "word": "Drop the #", "split": "Split into words"}
    )
    emoji: str = _define_step(KEEP, "Emoji", {**_KEEP_OR_REMOVE, "name": "Replace with names"})
    non_english: str = _define_step(KEEP, "Non-English words", _KEEP_OR_REMOVE)
    repeats: str = _define_step("shorten", "Repeated letters", {KEEP: "Keep", "shorten": "Shorten"})
    stop_words: str = _define_step(
        "keep-negations",
        "Stop words",
        {KEEP: "Keep", "keep-negations": "Keep only negations", REMOVE: "Remove all"},
    )
    forms: str = _define_step(
        KEEP,
        "Word forms",
        {KEEP: "Keep", "stems": "Porter stems", "lemmas": "Lemmas", "both": "Lemmas, then stems"},
    )
    parts_of_speech: str = _define_step(
        "ignore",
        "Parts of speech",
        {"ignore": "Ignore", "content": "Content words only", "tag": "Add to each word"},
    )
    ngrams: int = _define_step(
        1, "N-grams", {1: "Single words", 2: "Words and pairs", 3: "Words, pairs and triples"}
    )

    def __post_init__(self) -> None:
        for step in fields(self):
            value, choices = getattr(self, step.name), step.metadata["choices"]
            if type(value) is not type(step.default) or value not in choices:
                raise InvalidArgumentError(
                    f'The cleaning step "{step.name}" cannot be {value!r}. '
                    f"Use one of: {', '.join(map(str, choices))}."
                )

    def __str__(self) -> str:
        return " ".join(f"{step.name}={getattr(self, step.name)}" for step in fields(self))


@dataclass(frozen=True)
class CleanedText:
    """An original text and the tokens that cleaning produces from it."""

    text: str
    tokens: tuple[str, ...]
