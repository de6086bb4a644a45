"""Backups and their retention policy, integrity checks, and erasure reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tsa_desktop.domain.formatting import format_count

AUTOMATIC_BACKUP, MANUAL_BACKUP = "automatic", "on request"
_RECENT_BACKUP_COUNT = 10
_EVENT_BACKUP_COUNT = 5
_DAILY_BACKUP_COUNT = 7
_WEEKLY_BACKUP_COUNT = 8
_MAX_LISTED_NAMES = 8


@dataclass(frozen=True)
class Backup:
    """The metadata of one backup.

    `file` is the path of the project or packet at backup time. `project` and `packet` are UUIDs.
    """

    id: str
    file: Path
    made_at: str
    reason: str
    tweets: int
    votes: int
    project: str
    packet: str | None

    @property
    def local_time(self) -> datetime:
        return datetime.fromisoformat(self.made_at).astimezone()

    @property
    def time_text(self) -> str:
        return f"{self.local_time:%Y-%m-%d %H:%M}"

    @property
    def contents_text(self) -> str:
        return f"{format_count(self.votes, 'vote')} and {format_count(self.tweets, 'tweet')}"


def select_retained_backups(backups: Sequence[Backup]) -> set[Backup]:
    """Apply the retention policy to one file's `backups`, which are ordered newest first.

    Backup rotation keeps the most recent backups, the latest non-automatic ones, and one for each
    recent day and week. The backup with the most votes is always kept, in case the file was
    overwritten by an older copy unnoticed.
    """
    retained = {*backups[:_RECENT_BACKUP_COUNT], max(backups, key=lambda backup: backup.votes)}
    retained.update(
        [backup for backup in backups if backup.reason != AUTOMATIC_BACKUP][:_EVENT_BACKUP_COUNT]
    )
    for period_format, period_count in (
        ("%Y %j", _DAILY_BACKUP_COUNT),
        ("%G %V", _WEEKLY_BACKUP_COUNT),
    ):
        latest_by_period = {
            backup.local_time.strftime(period_format): backup for backup in reversed(backups)
        }
        retained.update(list(latest_by_period.values())[-period_count:])
    return retained


@dataclass(frozen=True)
class RestoreReport:
    """The result of restoring `backup` to a new file at `path`.

    `newer` counts the later log entries, such as votes and rulings, taken from the original file.
    """

    path: Path
    backup: Backup
    tweets: int
    votes: int
    newer: int
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        sentences = [
            f"{self.path.name} has {format_count(self.votes, 'vote')} and "
            f"{format_count(self.tweets, 'tweet')}, from the backup of {self.backup.time_text}."
        ]
        if self.newer:
            newer_text = format_count(self.newer, "vote or other answer", "votes and other answers")
            sentences.append(f"It includes {newer_text} made since.")
        return " ".join((*sentences, *self.notes))


@dataclass(frozen=True)
class RescueReport:
    """The result of recovering a corrupt file into a new file at `path`.

    `votes` counts the current votes recovered. A file records each vote twice, in its log and in
    its tally. `unconfirmed` counts the votes found only in the log, and `doubtful` those dropped
    because the two records differ. `textless` counts the tweets that lost their text but kept their
    votes.
    """

    path: Path
    votes: int
    unconfirmed: int
    doubtful: int
    tweets: int
    textless: int
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        counts = {
            "Of these, votes that could not be checked against the file's tally": self.unconfirmed,
            "Votes left out because the file contradicts itself": self.doubtful,
            "Tweets that lost their text and kept their votes": self.textless,
        }
        return " ".join(
            [
                f"Rescued {format_count(self.votes, 'vote')} and "
                f"{format_count(self.tweets, 'tweet')} into {self.path}.",
                *(f"{description}: {count:,}." for description, count in counts.items() if count),
                *self.notes,
            ]
        )


@dataclass(frozen=True)
class IntegrityReport:
    """The result of checking a file for corruption.

    `problems` is empty for an intact file. `failure` explains why a corrupt file has no `rescue`.
    """

    path: Path
    ok: bool
    problems: tuple[str, ...] = ()
    rescue: RescueReport | None = None
    failure: str | None = None

    @property
    def status_text(self) -> str:
        if self.ok:
            return f"{self.path.name} is intact."
        return f"{self.path.name} is damaged. It was not modified."

    @property
    def rescue_text(self) -> str:
        return self.rescue.summary if self.rescue else self.failure or ""


def _format_names(names: Sequence[object]) -> str:
    """Join the first `_MAX_LISTED_NAMES` of `names`, and count the rest."""
    text = ", ".join(map(str, names[:_MAX_LISTED_NAMES]))
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


@dataclass(frozen=True)
class ErasureTraces:
    """The locations where erased data may remain.

    `copies` counts other tweets with the same text. `models` names the models, domain lexicons and
    comparisons that were trained on the data. `packets` names the distributed packets. `mentions`
    lists the kinds of text in the project that contain the annotator's name or quote an erased
    tweet. `files` are paths on this computer.
    """

    copies: int = 0
    models: tuple[str, ...] = ()
    packets: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    backups: tuple[Backup, ...] = ()
    files: tuple[Path, ...] = ()

    @property
    def lines(self) -> tuple[str, ...]:
        """One line of text for each location that may hold erased data."""
        backed_up_files = tuple(dict.fromkeys(backup.file.name for backup in self.backups))
        details_by_location = {
            "Retweets and other copies in this project": f"{self.copies:,}" if self.copies else "",
            "Models, lexicons and comparisons trained on it": _format_names(self.models),
            "Text in this project that names or quotes it": _format_names(self.mentions),
            "Packets that were handed out": _format_names(self.packets),
            f"{format_count(len(self.backups), 'backup')} on this computer": _format_names(
                backed_up_files
            ),
            "Files on this computer": _format_names(self.files),
        }
        return (
            *(
                f"{location}: {details}"
                for location, details in details_by_location.items()
                if details
            ),
            "Any copies, exports and reports that you made, and the files that you imported",
        )


@dataclass(frozen=True)
class ErasureReport:
    """The result of erasing tweets or an annotator.

    `erased` is False for a preview. `annotator` is None when tweets are erased. `quoting_tweets`
    counts the other tweets that lose a field, such as `quoted_text`, because it contains an erased
    text.
    """

    erased: bool
    annotator: str | None
    tweets: int
    votes: int
    gold_sets: tuple[str, ...]
    traces: ErasureTraces
    quoting_tweets: int = 0

    @property
    def subject(self) -> str:
        return self.annotator or format_count(self.tweets, "tweet")

    @property
    def summary(self) -> str:
        gold_set_names = ", ".join(f'"{name}"' for name in self.gold_sets)
        noun = "gold sets" if len(self.gold_sets) > 1 else "gold set"
        gold_clause = f", also from the {noun} {gold_set_names}" if self.gold_sets else ""
        action = "Erased" if self.erased else "This erases"
        summary = f"{action} {self.subject} with {format_count(self.votes, 'vote')}{gold_clause}."
        if self.quoting_tweets:
            quoting_text = format_count(self.quoting_tweets, "other tweet")
            summary += (
                f" That includes the text as quoted in the imported columns of {quoting_text}."
            )
        return summary
