"""Fact-checked claims, evidence for a text, and triage of flagged tweets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import Label, Task

FALSE, PARTIALLY_FALSE, TRUE, NO_CLAIM = "false", "partially false", "true", "no claim"
MISINFORMATION_LABELS = (FALSE, PARTIALLY_FALSE)
MAX_CLAIMS = 300_000
EVIDENCE_CAUTION = (
    "Each verdict is the fact-checker's, on their claim and not on this text, which may deny it, "
    "quote it or differ in a detail."
)
_MAX_EXAMPLES = 5
_WEB_URL_PATTERN = re.compile(r"(https?://)?[\w-]+(\.[\w-]+)+([/?#]\S*)?", re.IGNORECASE)


def get_misinformation_labels(task: Task) -> set[Label]:
    """Return the labels that "false" and "partially false" became through renames and merges."""
    return {label for label in map(task.find_label_by_origin, MISINFORMATION_LABELS) if label}


def get_no_claim_label(task: Task) -> Label | None:
    """Return the "no claim" label of `task`, or None if it was merged with a verdict label.

    Small talk must never receive a verdict.
    """
    label = task.find_label_by_origin(NO_CLAIM)
    return (
        None if label in map(task.find_label_by_origin, (*MISINFORMATION_LABELS, TRUE)) else label
    )


class VeracityReason(StrEnum):
    """The reason for a veracity outcome. Only `RESEMBLANCE` produces a verdict."""

    RESEMBLANCE = "resemblance"
    EVERYDAY = "everyday"
    UNKNOWN_SUBJECT = "unknown subject"
    QUESTION = "question"
    DENIAL = "denial"
    PERSONAL = "personal"
    CUT_OFF = "cut off"
    UNFAMILIAR = "unfamiliar"
    CLOSE_CALL = "close call"

    @property
    def description(self) -> str:
        return _REASON_DESCRIPTIONS[self]


_REASON_DESCRIPTIONS = {
    VeracityReason.RESEMBLANCE: (
        "It is worded like the texts with this label that the model learned from. No fact was "
        "checked."
    ),
    VeracityReason.EVERYDAY: "It reads like everyday talk, and not like a statement of fact.",
    VeracityReason.UNKNOWN_SUBJECT: (
        "It lies outside the subjects and kinds of text that the model knows."
    ),
    VeracityReason.QUESTION: "It asks a question, so the writer may not be claiming anything.",
    VeracityReason.DENIAL: "It may be denying a claim, and a denial is worded much like the claim.",
    VeracityReason.PERSONAL: (
        "The writer exclaims or speaks of their own life, which no model can check."
    ),
    VeracityReason.CUT_OFF: "It is cut off, and the rest may say the opposite.",
    VeracityReason.UNFAMILIAR: "It is too unlike the false claims that the model learned from.",
    VeracityReason.CLOSE_CALL: "The model is not confident enough for a verdict.",
}


@dataclass(frozen=True)
class CheckedClaim:
    """A fact-checked claim.

    `verdict` is the fact-checker's own wording. `label` is the matching veracity label, or None if
    that is ambiguous.
    """

    text: str
    verdict: str
    label: str | None = None
    link: str = ""
    checker: str = ""
    date: str = ""

    @property
    def rating_text(self) -> str:
        text = f'Rated "{self.verdict}"'
        return f"{text} by {self.checker}" if self.checker else text

    @property
    def url(self) -> str | None:
        """The link as an HTTP(S) URL, or None if it is not a web address and must not be opened."""
        match = _WEB_URL_PATTERN.fullmatch(self.link)
        if match is None:
            return None
        return self.link if match[1] else f"https://{self.link}"


@dataclass(frozen=True)
class ClaimImportReport:
    """The result of importing fact-checked claims.

    `known` counts the claims that were already present. `unclear` counts the claims for each
    verdict that maps to no label.
    """

    file: str
    added: int
    known: int
    skipped: tuple[str, ...]
    unclear: Mapping[str, int]

    @property
    def lines(self) -> list[str]:
        lines = [f"Added {format_count(self.added, 'checked claim')} from {self.file}."]
        if self.known:
            lines.append(f"Skipped {format_count(self.known, 'claim')} already in the project.")
        if self.skipped:
            examples = "; ".join(self.skipped[:_MAX_EXAMPLES])
            if len(self.skipped) > _MAX_EXAMPLES:
                examples += "; …"
            lines.append(f"Left out {format_count(len(self.skipped), 'row')}: {examples}")
        if self.unclear:
            examples = ", ".join(
                f'"{verdict[:40]}"' for verdict in list(self.unclear)[:_MAX_EXAMPLES]
            )
            lines.append(
                f"The meaning of {format_count(len(self.unclear), 'verdict')}, such as "
                f"{examples}, is not clear. Those claims show as evidence and flag no tweet. To "
                "map them to labels, import the file again with --map OLD=NEW."
            )
        return lines


class Stance(StrEnum):
    """The stance of a text toward a similar claim, as inferred from its wording."""

    REPEATS = "may repeat it"
    DENIES = "may deny it"
    ASKS = "asks about it"
    RELATED = "related"


@dataclass(frozen=True)
class ClaimMatch:
    """A claim similar to a text. `similarity` is the cosine similarity of their embeddings."""

    claim: CheckedClaim
    similarity: float
    stance: Stance


@dataclass(frozen=True)
class Evidence:
    """The claims most similar to `text`, out of `searched` claims. It implies no verdict."""

    text: str
    searched: int
    matches: tuple[ClaimMatch, ...]

    @property
    def no_match_message(self) -> str:
        if not self.searched:
            return "There are no checked claims to compare it with. Import some fact checks."
        return f"Nothing among {format_count(self.searched, 'checked claim')} is close to it."


@dataclass(frozen=True)
class ClaimGroup:
    """Flagged tweets that make the same claim, including duplicates.

    `checked` is the matching fact-checked claim, if any. `text` is that claim, or else the most
    duplicated tweet. `denials` counts the tweets that appear to deny or question the checked claim,
    which are never flagged.
    """

    text: str
    repeats: int
    ids: tuple[str, ...]
    labelled: int
    checked: CheckedClaim | None = None
    denials: int = 0

    @property
    def flagged_by(self) -> str:
        if self.checked is None:
            return "The model"
        if self.checked.label in MISINFORMATION_LABELS:
            return f"Fact check: {self.checked.verdict}"
        return f"The model. Fact check: {self.checked.verdict}"


@dataclass(frozen=True)
class TriageReport:
    """The most repeated `groups`, out of `claims` groups that contain `flagged` tweets in total."""

    model: str
    flagged: int
    claims: int
    groups: tuple[ClaimGroup, ...]

    @property
    def summary(self) -> str:
        if not self.flagged:
            return f"Neither {self.model} nor a checked claim flags any tweet."
        return (
            f"{format_count(self.flagged, 'tweet')} flagged, on "
            f"{format_count(self.claims, 'claim')}. A flag is a reason for a person to look, and "
            "not a verdict."
        )


@dataclass(frozen=True)
class CrossTable:
    """Tweet counts by predicted veracity (rows) and predicted sentiment (columns)."""

    veracity_model: str | None
    sentiment_model: str | None
    veracity: tuple[str, ...]
    sentiment: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]

    @property
    def total(self) -> int:
        return sum(map(sum, self.counts))
