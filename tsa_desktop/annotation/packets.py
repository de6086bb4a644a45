"""Write packet files atomically, and convert Excel packets to log entries.

An Excel packet has no log of its own. Each saved version is merged as a whole, with UUIDs derived
from its contents, and voids the versions that it supersedes. The result therefore does not depend
on the merge order.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path

from tsa_desktop.domain.errors import ConflictError, FileFormatError, TsaError
from tsa_desktop.domain.paths import sanitize_file_stem
from tsa_desktop.domain.release import PACKET_SUFFIX
from tsa_desktop.domain.rounds import EXCEL_PACKET_SUFFIX, AnnotatorAssignment, PacketTask, Plan
from tsa_desktop.domain.tasks import Task, normalize_label_name
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.domain.votes import Annotator, EntryKind
from tsa_desktop.io import excel_packets
from tsa_desktop.io.anonymization import is_author_field
from tsa_desktop.io.excel_packets import NON_VOTE_CHOICES, ExcelPacket, PracticeExample
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta, rounds
from tsa_desktop.store.connection import Store
from tsa_desktop.store.packets import merge, reader, writer
from tsa_desktop.store.rounds import StoredRound
from tsa_desktop.store.tasks import get_task, read_label_names
from tsa_desktop.store.tweets import find_tweets_by_id
from tsa_desktop.text.masking import USER_MASK, mask_text
from tsa_desktop.text.normalization import fix_mojibake, normalize_mentions

# Spreadsheet programs alter spacing, quotes and control characters, and truncate long texts.
_NON_ALPHANUMERIC_PATTERN = re.compile(r"_x[0-9A-Fa-f]{4}_|[\W_]")
_COMPARED_PREFIX_LENGTH = 200


@contextmanager
def open_packet_writer(
    store: Store, output_directory: Path, progress: Progress, *, allow_numbering: bool = False
) -> Iterator[PacketWriter]:
    """Yield a writer inside a transaction. Its files appear only if the transaction commits.

    No file is replaced. If a name exists in `output_directory`, a number is appended if
    `allow_numbering`; otherwise ConflictError is raised and nothing is written.
    """
    moved_paths = []
    try:
        with (
            store.allow_cancellation(progress),
            store.begin_write(),
            _create_staging_directory(store, output_directory) as staging_directory,
        ):
            yield PacketWriter(
                store,
                output_directory,
                staging_directory,
                progress,
                allow_numbering=allow_numbering,
            )
            for staged_path in sorted(staging_directory.iterdir()):
                if (output_directory / staged_path.name).exists():
                    raise _build_file_exists_error(output_directory, staged_path.stem)
                moved_paths.append(staged_path.rename(output_directory / staged_path.name))
        moved_paths.clear()
    except OSError as error:
        raise TsaError(
            f"Packets could not be written to {output_directory}: {error.strerror or error}. "
            "Choose another directory. Nothing was handed out."
        ) from error
    finally:
        for path in moved_paths:
            with suppress(OSError):
                path.unlink()


class PacketWriter:
    """Writes packets to a staging directory, from which `open_packet_writer` moves them."""

    def __init__(
        self,
        store: Store,
        output_directory: Path,
        staging_directory: Path,
        progress: Progress,
        *,
        allow_numbering: bool,
    ) -> None:
        self._store = store
        self._output_directory = output_directory
        self._staging_directory = staging_directory
        self._existing_names = {file.name.casefold() for file in output_directory.iterdir()}
        self._progress = progress
        self._allow_numbering = allow_numbering
        self._written_names: set[str] = set()
        self._tweet_cache: dict[int, tuple[int, Tweet, int]] = {}

    def write_packet(
        self,
        stored_round: StoredRound,
        plan: Plan,
        annotator: Annotator,
        pks: Sequence[int],
        name_suffix: str = "",
    ) -> AnnotatorAssignment:
        """Write the tweets `pks` as a packet for `annotator`, and a workbook if `plan.excel`."""
        extensions = (PACKET_SUFFIX, EXCEL_PACKET_SUFFIX) if plan.excel else (PACKET_SUFFIX,)
        file_names = self._reserve_file_names(
            sanitize_file_stem(annotator.name) + name_suffix, extensions
        )
        uncached_pks = [pk for pk in pks if pk not in self._tweet_cache]
        uncached_tweets = writer.read_tweets_with_duplicate_keys(self._store, uncached_pks)
        for pk, (tweet, duplicate_key) in uncached_tweets.items():
            self._tweet_cache[pk] = pk, _redact_tweet(tweet, plan), duplicate_key
        tweets = [self._tweet_cache[pk] for pk in pks]
        writer.write_packet(
            self._store,
            self._staging_directory / file_names[0],
            stored_round,
            annotator.id,
            tweets,
            self._progress,
        )
        if plan.excel:
            tweets_by_pk = {pk: tweet for pk, tweet, _ in tweets}
            _export_excel_packet(
                self._store,
                self._staging_directory / file_names[1],
                stored_round,
                annotator.id,
                tweets_by_pk,
            )
        return AnnotatorAssignment(
            annotator.name, len(pks), tuple(self._output_directory / name for name in file_names)
        )

    def _reserve_file_names(self, stem: str, extensions: Sequence[str]) -> list[str]:
        """Return unused file names, compared case-insensitively to suit any file system."""
        number = 1
        while True:
            numbered_stem = f"{stem}-{number}" if number > 1 else stem
            names = [numbered_stem + extension for extension in extensions]
            casefolded_names = {name.casefold() for name in names}
            if casefolded_names & self._existing_names and not self._allow_numbering:
                raise _build_file_exists_error(self._output_directory, stem)
            if not casefolded_names & (self._existing_names | self._written_names):
                self._written_names |= casefolded_names
                return names
            number += 1


@contextmanager
def _create_staging_directory(store: Store, output_directory: Path) -> Iterator[Path]:
    """Yield an empty staging directory, and delete it afterwards.

    The path is fixed for each project, so that files left by a killed job are removed.
    """
    staging_directory = (
        output_directory / f".{sanitize_file_stem(meta.get_value(store, 'project') or '')}.part"
    )
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _build_file_exists_error(directory: Path, name: str) -> ConflictError:
    return ConflictError(
        f"{directory} has a file for {name} already, which may hold votes. Choose another "
        "directory. Nothing was handed out."
    )


def _redact_tweet(tweet: Tweet, plan: Plan) -> Tweet:
    """Return `tweet` with only `plan.fields`, and with names masked if `plan.mask`.

    Other fields are omitted because they may hold labels or scores.
    """
    fields = {name: tweet.fields[name] for name in plan.fields if name in tweet.fields}
    if not plan.mask:
        return replace(tweet, fields=fields)
    fields = {
        name: USER_MASK if is_author_field(name) else mask_text(value)
        for name, value in fields.items()
    }
    return Tweet(tweet.id, mask_text(tweet.text), fields=fields)


def _export_excel_packet(
    store: Store,
    path: Path,
    stored_round: StoredRound,
    annotator_id: int,
    tweets: Mapping[int, Tweet],
) -> None:
    """Write an Excel packet with the tweets that `annotator_id` has not answered.

    A workbook cannot give feedback, so the practice tweets are included as examples.
    """
    tasks = writer.list_round_tasks(store, stored_round)
    task_titles = {task.id: task.title for task in tasks}
    label_names_by_id = read_label_names(store)
    examples = [
        PracticeExample(
            fix_mojibake(tweets[pk].text),
            task_titles[task_id],
            label_names_by_id[label_id],
            note or "",
        )
        for pk, task_id, label_id, note in writer.list_practice_answers(store, stored_round)
        if pk in tweets
    ]
    pks = rounds.list_assigned_pks(
        store,
        stored_round,
        annotator_id,
        f"{rounds.IS_NOT_PRACTICE_SQL} AND {rounds.IS_UNANSWERED_SQL}",
    )
    unanswered_tweets = [
        replace(tweets[pk], text=fix_mojibake(tweets[pk].text)) for pk in pks if pk in tweets
    ]
    metadata = writer.build_packet_metadata(store, stored_round, annotator_id)
    excel_packets.write_excel_packet(path, metadata, tasks, unanswered_tweets, examples)


def stage_excel_packet(store: Store, path: Path, excel_packet: ExcelPacket) -> reader.StagedPacket:
    """Validate the rows of `excel_packet`, and stage its responses and notes as log entries."""
    tasks = [get_task(store, question.task) for question in excel_packet.metadata.questions]
    choices = [
        _map_choices(store, task, question)
        for task, question in zip(tasks, excel_packet.metadata.questions, strict=True)
    ]
    project_tweets = find_tweets_by_id(store, (row.id for row in excel_packet.rows))
    entries: set[tuple[int, int, EntryKind, int | None, str | None]] = set()
    unknown_count = 0
    for row in excel_packet.rows:
        location = f"{path.name}, row {row.number}"
        if not any(row.answers) and not row.note:
            continue
        if row.id not in project_tweets:
            if not row.id:
                raise FileFormatError(f"{location}: there is an answer but no id. Restore the id.")
            unknown_count += 1
            continue
        pk, text = project_tweets[row.id]
        if not _is_same_text(row.text, text):
            raise FileFormatError(
                f"{location}: the text is not that of tweet {row.id}. It was edited, or some "
                "columns were sorted without the others. Restore the original row."
            )
        for task, task_choices, cell in zip(tasks, choices, row.answers, strict=True):
            if cell and normalize_label_name(cell) not in task_choices:
                raise FileFormatError(
                    f'{location}: "{cell[:80]}" is not a {task.name} label. Choose one from the '
                    "cell's list."
                )
            if cell:
                entries.add((pk, task.id, *task_choices[normalize_label_name(cell)], None))
        if row.note:
            entries.add((pk, tasks[0].id, EntryKind.FLAG, None, row.note))
    entries_by_repr = {repr(entry).encode(errors="replace"): entry for entry in entries}
    version_header = f"{excel_packet.metadata.packet} {excel_packet.saved_at}".encode()
    hash_key = blake2b(b"\n".join([version_header, *sorted(entries_by_repr)])).digest()
    staged_rows = reader.stage_rows(
        store,
        (
            (
                pk,
                task_id,
                blake2b(entry_repr, digest_size=16, key=hash_key).digest(),
                *entry_fields,
                excel_packet.saved_at,
            )
            for entry_repr, (pk, task_id, *entry_fields) in sorted(entries_by_repr.items())
        ),
    )
    return reader.StagedPacket(
        staged_rows,
        unknown_count,
        [project_tweets[row.id][0] for row in excel_packet.rows if row.id in project_tweets],
    )


def _map_choices(
    store: Store, task: Task, question: PacketTask
) -> dict[str, tuple[EntryKind, int | None]]:
    """Map each drop-down choice to its entry kind and label id, even if the label was renamed."""
    label_ids = merge.get_label_ids_by_origin(store, task.id)
    return {
        **{kind.value: (kind, None) for kind in NON_VOTE_CHOICES.values()},
        **{choice: (kind, None) for choice, kind in NON_VOTE_CHOICES.items()},
        **{
            normalize_label_name(name): (EntryKind.VOTE, label_ids[origin])
            for name, origin in question.labels.items()
        },
    }


def _is_same_text(cell: str, original: str) -> bool:
    def normalize_text(text: str) -> str:
        return _NON_ALPHANUMERIC_PATTERN.sub("", text).casefold()[:_COMPARED_PREFIX_LENGTH]

    # Masked sheets from 0.2.0 have the output of normalize_mentions.
    variants = map(fix_mojibake, (original, mask_text(original), normalize_mentions(original)))
    return cell == original or normalize_text(cell) in map(normalize_text, variants)


@dataclass
class _WorkbookVersion:
    """One saved state of an Excel packet. `answered` holds (tweet pk, task id) pairs."""

    saved_at: str | None = None
    answered: set[tuple[int, int]] = field(default_factory=set)

    def can_supersede(self, other: _WorkbookVersion) -> bool:
        """Return whether this version answers all that `other` does and was not saved before it."""
        is_older = self.saved_at and other.saved_at and self.saved_at < other.saved_at
        return self.answered >= other.answered and not is_older


def void_superseded_versions(
    store: Store,
    annotator_id: int,
    packet_id: str,
    batch_id: int,
    current_batch_ids: Collection[int],
) -> tuple[str, ...]:
    """Void the superseded versions of an Excel packet, and return remarks on `batch_id`.

    If each of two versions could supersede the other, the one merged later wins, unless both are
    part of this merge (`current_batch_ids`). If neither could, both remain and their differing
    responses are conflicts.
    """
    versions: dict[int, _WorkbookVersion] = defaultdict(_WorkbookVersion)
    for other_batch_id, saved_at, pk, task_id, kind in merge.list_sheet_entries(
        store, annotator_id, packet_id
    ):
        versions[other_batch_id].saved_at = saved_at
        if kind != EntryKind.FLAG:
            versions[other_batch_id].answered.add((pk, task_id))
    new_version = versions.pop(batch_id)
    remarks: tuple[str, ...] = ()
    for other_batch_id, other_version in versions.items():
        is_later = new_version.can_supersede(other_version)
        is_earlier = other_version.can_supersede(new_version)
        if is_later and not (is_earlier and other_batch_id in current_batch_ids):
            merge.void_batch(store, other_batch_id, batch_id)
        elif is_earlier and not is_later:
            merge.void_batch(store, batch_id, batch_id)
            remarks = ("A later version of this workbook supersedes this one.",)
    return remarks
