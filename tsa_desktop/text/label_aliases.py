"""Map the label spellings in imported files to a task's labels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from tsa_desktop.domain.imports import LabelSpelling
from tsa_desktop.domain.tasks import (
    SENTIMENT,
    SENTIMENT_LABELS,
    VERACITY,
    Task,
    normalize_label_name,
)

NO_VOTE = ""
_MINUS_SIGNS = {"-", "–", "−"}
_MISSING_VALUE_MARKERS = {*_MINUS_SIGNS, "n/a", "#n/a", "na", "<na>", "nan", "null"}
_NUMBER_PATTERN = re.compile(r"[-+]?(\d{1,9}([.,]\d{0,9})?|[.,]\d{1,9})")
_STRONG_PREFIXES = ("very ", "very", "extremely ", "strongly ", "highly ")
_MILD_PREFIXES = ("", "somewhat ", "slightly ", "mildly ", "weakly ")


def _generate_aliases(prefixes: Iterable[str], word: str) -> set[str]:
    return {prefix + form for prefix in prefixes for form in (word, word[:3])}


_SYNONYMS = {
    SENTIMENT: {
        "very negative": _generate_aliases(_STRONG_PREFIXES, "negative"),
        "negative": _generate_aliases(_MILD_PREFIXES, "negative"),
        "neutral": {"neutral", "neu", "neut", "objective", "objective or neutral"},
        "positive": _generate_aliases(_MILD_PREFIXES, "positive"),
        "very positive": _generate_aliases(_STRONG_PREFIXES, "positive"),
    },
    VERACITY: {
        "false": {"false", "fake", "false news", "fake news"},
        "partially false": {"partially false", "partly false", "half true", "partially true"},
        "true": {"true", "real", "true news", "real news"},
    },
}
_FIVE_CLASSES = tuple(label.name for label in SENTIMENT_LABELS)
_THREE_CLASSES, _TWO_CLASSES = _FIVE_CLASSES[1:4], _FIVE_CLASSES[1:4:2]
# (values, labels, sets of values that identify the scale).
_Scale = tuple[tuple[str, ...], tuple[str, ...], tuple[set[str], ...]]
# The first scale that fits a file is suggested.
_NUMERIC_SCALES: dict[str, tuple[_Scale, ...]] = {
    SENTIMENT: (
        (("0", "1"), _TWO_CLASSES, ()),
        (("-1", "0", "1"), _THREE_CLASSES, ()),
        (("0", "1", "2"), _THREE_CLASSES, ()),
        (("0", "2", "4"), _THREE_CLASSES, ()),
        (("1", "2", "3"), _THREE_CLASSES, ()),
        (("-2", "-1", "0", "1", "2"), _FIVE_CLASSES, ({"-2"},)),
        (("-1", "-0.5", "0", "0.5", "1"), _FIVE_CLASSES, ({"-0.5"}, {"-1", "0.5"})),
        (("1", "2", "3", "4", "5"), _FIVE_CLASSES, ()),
        (("0", "1", "2", "3", "4"), _FIVE_CLASSES, ()),
    ),
    VERACITY: ((("0", "1"), ("false", "true"), ()),),
}


def normalize_spelling(spelling: str) -> str:
    """Return the canonical form of a label spelling such as "Very_Positive ", "−1,0" or "+2"."""
    name = normalize_label_name(spelling)
    number = name.replace("−", "-").replace("–", "-")
    return (
        f"{float(number.replace(',', '.')) + 0:.12g}" if _NUMBER_PATTERN.fullmatch(number) else name
    )


def is_number(spelling: str) -> bool:
    """Return whether `spelling` is a decimal number, with a point or a comma."""
    return bool(_NUMBER_PATTERN.fullmatch(spelling))


def is_missing_value_marker(spelling: str, other_spellings: Collection[str] = ()) -> bool:
    """Return whether programs write the normalized `spelling` in place of a missing value.

    A minus sign is a label where `other_spellings` contains a plus sign.
    """
    if spelling in _MINUS_SIGNS and "+" in other_spellings:
        return False
    return spelling in _MISSING_VALUE_MARKERS


def resolve_label_alias(spelling: str, task: Task) -> str | None:
    """Return the name of the label of `task` that the normalized `spelling` denotes, or None."""
    names_by_spelling = {normalize_spelling(name): name for name in task.label_names}
    synonyms = _SYNONYMS.get(task.name, {})
    word = unicodedata.normalize("NFKC", spelling).removesuffix(".")
    canonical_name = next((name for name, aliases in synonyms.items() if word in aliases), word)
    return (
        names_by_spelling.get(spelling)
        or names_by_spelling.get(canonical_name)
        or _get_current_label_name(canonical_name, task)
    )


def _get_current_label_name(original_name: str, task: Task) -> str | None:
    label = task.find_label_by_origin(original_name)
    return label.name if label else None


def interpret_spellings(
    counts: Mapping[str, int],
    task: Task,
    mapping: Mapping[str, str],
    *,
    may_have_missing_values: bool = True,
) -> dict[str, LabelSpelling]:
    """Map each normalized spelling in `counts` to a label of `task`.

    Numbers are interpreted together, as a scale. Only `mapping` can map a spelling to no vote. If
    `task` is not created yet and the file `may_have_missing_values`, a marker such as "NA" is
    reported as uncertain.
    """
    explicit_labels = {
        normalize_spelling(source): _resolve_mapping_target(target, task)
        for source, target in mapping.items()
    }
    numbers = {
        spelling
        for spelling in counts
        if is_number(spelling) and explicit_labels.get(spelling) != NO_VOTE
    }
    scale, is_unambiguous = _infer_numeric_scale(numbers, task)
    interpretations = {}
    for spelling, count in counts.items():
        label = explicit_labels.get(spelling, resolve_label_alias(spelling, task))
        is_certain = label is not None or (is_unambiguous and bool(scale.get(spelling)))
        if may_have_missing_values and not task.id and spelling not in explicit_labels:
            is_certain &= not is_missing_value_marker(spelling, counts)
        interpretations[spelling] = LabelSpelling(
            spelling, count, scale.get(spelling) if label is None else label, is_certain
        )
    return interpretations


def _resolve_mapping_target(target: str, task: Task) -> str:
    """Return the name of the label of `task` that `target` denotes, or NO_VOTE."""
    if not target:
        return target
    return resolve_label_alias(normalize_spelling(target), task) or task.get_label(target).name


def _infer_numeric_scale(numbers: set[str], task: Task) -> tuple[dict[str, str | None], bool]:
    """Return the first scale that contains all `numbers`, and whether it is unambiguous."""
    for values, labels, signatures in _NUMERIC_SCALES.get(task.name, ()):
        if numbers <= set(values):
            scale = {
                value: _get_current_label_name(name, task)
                for value, name in zip(values, labels, strict=True)
            }
            return scale, any(numbers >= signature for signature in signatures)
    return {}, False


def sort_spellings(spellings: Iterable[str]) -> list[str]:
    """Return `spellings` with numbers first in numeric order, then words alphabetically."""
    return sorted(
        spellings,
        key=lambda spelling: (0, float(spelling), "") if is_number(spelling) else (1, 0, spelling),
    )
