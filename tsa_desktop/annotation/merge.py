"""Merge returned packets into a project as an atomic set union of log entries."""

import re
from collections.abc import Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tsa_desktop.annotation import packets
from tsa_desktop.domain.errors import ConflictError, NotFoundError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.release import PACKET_SUFFIX
from tsa_desktop.domain.rounds import (
    EXCEL_PACKET_SUFFIX,
    CountChange,
    MergeReport,
    PacketMergeResult,
    PacketMetadata,
    RoundState,
)
from tsa_desktop.domain.tasks import is_valid_quorum
from tsa_desktop.domain.votes import Annotator, EntryKind
from tsa_desktop.io.errors import append_to_errors
from tsa_desktop.io.excel_packets import ExcelPacket, read_excel_packet
from tsa_desktop.io.workbook_checks import is_excel_packet
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.erasure.markers import make_annotator_marker, make_tweet_marker, read_markers
from tsa_desktop.store.files import is_store
from tsa_desktop.store.packets import merge, reader
from tsa_desktop.store.packets.check_list import decode_checks
from tsa_desktop.store.rounds import StoredRound
from tsa_desktop.store.tasks import find_task
from tsa_desktop.store.vote_log import (
    MAX_ANNOTATOR_NAME_LENGTH,
    get_last_entry_seq,
    normalize_annotator_name,
)
from tsa_desktop.text.duplicates import compute_duplicate_key

_UUID_PATTERN = re.compile("[0-9a-f]{32}")
_UNLISTED_CHECKS_MESSAGE = (
    "Another copy of this project made this packet, which has no readable list of hidden checks. "
    "Answers to checks that were ruled only in that copy count as votes. If it had such checks, "
    "merge it there instead."
)


@dataclass(frozen=True)
class _IncomingPacket:
    """A packet whose entries are staged for merging.

    `is_foreign` means that another copy of the project created its round. `erased_count` is the
    number of its responses on erased tweets.
    """

    path: Path
    metadata: PacketMetadata
    contents: reader.StagedPacket
    is_foreign: bool
    is_excel: bool
    erased_count: int


def contains_packets(path: Path) -> bool:
    """Return whether `path` is a packet or a directory with one, to merge rather than import."""
    return any(map(_is_packet, _list_visible_files(path) if path.is_dir() else [path]))


def merge_packets(
    store: Store, paths: Sequence[Path], progress: Progress, *, commit: bool
) -> MergeReport:
    """Merge the packet files and directories in `paths` in one transaction.

    Unless `commit`, roll back and only report the effect.
    """
    with append_to_errors("Nothing was merged."):
        packet_paths = _expand_packet_paths(paths)
        with (
            reader.create_staging_table(store),
            store.allow_cancellation(progress),
            ThreadPoolExecutor(1) as executor,
        ):
            progress.start_stage("Reading packets", len(packet_paths))
            incoming_packets, markers = [], read_markers(store)
            # SQLite validates the next packet in another thread while this one is staged.
            for path, opened_packet in zip(
                packet_paths, executor.map(_open_packet, packet_paths, buffersize=1), strict=True
            ):
                incoming_packets.append(_stage_packet(store, path, *opened_packet, markers))
                progress.advance()
            with store.begin_dry_run(commit=commit):
                if read_markers(store) != markers:
                    raise ConflictError(
                        f"Data was erased from {store.path.name} while the packets were being "
                        "read. Try again."
                    )
                report = _merge_incoming_packets(store, incoming_packets, markers, progress)
    return replace(report, merged=commit)


def _expand_packet_paths(paths: Sequence[Path]) -> list[Path]:
    packet_paths: list[Path] = []
    for path in map(Path.absolute, paths):
        if not path.exists():
            raise NotFoundError(f"There is no file at {path}. Check the path.")
        if path.is_dir():
            packet_paths += (
                file for file in _list_visible_files(path) if _is_packet(file) is not False
            )
        else:
            packet_paths.append(path)
    if not packet_paths:
        raise NotFoundError(
            "There are no packets there. Choose the files that annotators sent back."
        )
    return list(dict.fromkeys(packet_paths))


def _open_packet(path: Path) -> tuple[PacketMetadata, ExcelPacket | None]:
    """Return the metadata of the packet `path`, and its contents if it is a workbook."""
    if not is_store(path) and (path.suffix.lower() == EXCEL_PACKET_SUFFIX or is_excel_packet(path)):
        excel_packet = read_excel_packet(path)
        return excel_packet.metadata, excel_packet
    return reader.read_packet_metadata(path), None


def _stage_packet(
    store: Store,
    path: Path,
    metadata: PacketMetadata,
    excel_packet: ExcelPacket | None,
    erasure_markers: Set[str],
) -> _IncomingPacket:
    _validate_metadata(store, path, metadata)
    stored_round = merge.find_round(store, metadata)
    is_foreign = stored_round is None or stored_round.origin.plan is None
    if excel_packet:
        contents = packets.stage_excel_packet(store, path, excel_packet)
    else:
        contents = reader.stage_packet(store, path, read_assignments=is_foreign)
    erased_count = 0
    if erasure_markers and contents.unknown_count:
        tweets = (
            _list_answered_tweets(excel_packet)
            if excel_packet
            else merge.read_answered_tweets(path)
        )
        erased_count = sum(make_tweet_marker(*tweet) in erasure_markers for tweet in tweets)
    contents = replace(contents, unknown_count=max(contents.unknown_count - erased_count, 0))
    return _IncomingPacket(
        path, metadata, contents, is_foreign, excel_packet is not None, erased_count
    )


def _list_answered_tweets(excel_packet: ExcelPacket) -> list[tuple[str, int]]:
    """Return the id and duplicate key of each tweet with a response or a note."""
    return [
        (row.id, compute_duplicate_key(row.text))
        for row in excel_packet.rows
        if any(row.answers) or row.note
    ]


def _validate_metadata(store: Store, path: Path, metadata: PacketMetadata) -> None:
    if metadata.project != meta.get_value(store, "project"):
        project_name = metadata.project_name[:MAX_ANNOTATOR_NAME_LENGTH]
        raise ConflictError(
            f'{path.name} belongs to another project, "{project_name}". Merge it there.'
        )
    names = (normalize_annotator_name(metadata.annotator_name), metadata.round_name.strip())
    if not (
        all(map(_UUID_PATTERN.fullmatch, (metadata.packet, metadata.annotator, metadata.round)))
        and all(0 < len(name) <= 2 * MAX_ANNOTATOR_NAME_LENGTH for name in names)
        and is_valid_quorum(metadata.quorum)
        and metadata.questions
        and all(0 < question.guidelines_version < 2**31 for question in metadata.questions)
    ):
        raise reader.make_corrupt_packet_error(path)
    for question in metadata.questions:
        task = find_task(store, question.task)
        label_origins = merge.get_label_ids_by_origin(store, task.id) if task else {}
        if task is None or not label_origins.keys() >= set(question.labels.values()):
            raise ConflictError(
                f'{path.name} has the task "{question.task}" with the labels '
                f"{', '.join(question.labels)}, which this copy of the project lacks. Merge it "
                "into the copy that handed it out."
            )


def _merge_incoming_packets(
    store: Store,
    incoming_packets: Sequence[_IncomingPacket],
    erasure_markers: Set[str],
    progress: Progress,
) -> MergeReport:
    progress.start_stage("Adding votes", len(incoming_packets))
    totals_before, last_entry_seq = merge.compute_merge_totals(store), get_last_entry_seq(store)
    # The batch id and the result of each packet.
    results: dict[Path, tuple[int, PacketMergeResult]] = {}
    annotator_ids: set[int] = set()
    task_ids: set[int] = set()
    # Merge the largest packet first, so that an older copy of it is the one that adds nothing.
    for incoming in sorted(
        incoming_packets,
        key=lambda incoming: (-len(incoming.contents.staged_rows), incoming.metadata.annotator),
    ):
        metadata = incoming.metadata
        if make_annotator_marker(bytes.fromhex(metadata.annotator)) in erasure_markers:
            remark = "This annotator was erased from the project, so nothing of theirs is merged."
            result = PacketMergeResult(
                incoming.path,
                normalize_annotator_name(metadata.annotator_name),
                metadata.round_name,
            )
            results[incoming.path] = 0, replace(result, remarks=(remark,))
            continue
        annotator = merge.resolve_annotator(store, metadata)
        stored_round = None if incoming.is_foreign else merge.find_round(store, metadata)
        stored_round = stored_round or merge.import_round(
            store, metadata, annotator.id, incoming.contents
        )
        batch_id, added_count = merge.merge_entries(
            store,
            incoming.contents.staged_rows,
            stored_round.id,
            annotator.id,
            incoming.path.name,
            metadata.packet,
        )
        remarks = _build_remarks(incoming, annotator, stored_round)
        if (
            added_count
            and incoming.is_foreign
            and decode_checks(store, stored_round, metadata.checks, ()) is None
        ):
            remarks += (_UNLISTED_CHECKS_MESSAGE,)
        if added_count and incoming.is_excel:
            current_batch_ids = [batch_id for batch_id, _ in results.values()]
            remarks += packets.void_superseded_versions(
                store, annotator.id, metadata.packet, batch_id, current_batch_ids
            )
        unknown_count = incoming.contents.unknown_count
        result = PacketMergeResult(
            incoming.path, annotator.name, stored_round.name, added_count, unknown=unknown_count
        )
        results[incoming.path] = batch_id, replace(result, remarks=remarks)
        annotator_ids.add(annotator.id)
        if added_count or incoming.is_foreign:
            task_ids.update(stored_round.guidelines)
        progress.advance()
    progress.start_stage("Counting votes")
    entry_counts = merge.count_new_entries(store, last_entry_seq)
    for task_id in task_ids:
        recount_task(store, task_id)
    packet_results = tuple(
        replace(
            result,
            votes=entry_counts[batch_id]["new"],
            changed=entry_counts[batch_id]["changed"],
            uncounted=entry_counts[batch_id]["uncounted"],
            skips=entry_counts[batch_id][EntryKind.SKIP],
            off_topic=entry_counts[batch_id][EntryKind.OFF_TOPIC],
            flags=entry_counts[batch_id][EntryKind.FLAG],
        )
        for batch_id, result in (results[incoming.path] for incoming in incoming_packets)
    )
    votes, settled, disputed = map(
        CountChange, totals_before, merge.compute_merge_totals(store), strict=True
    )
    conflicts = merge.find_conflicts(store, annotator_ids)
    return MergeReport(False, packet_results, votes, settled, disputed, conflicts)


def _build_remarks(
    incoming: _IncomingPacket, annotator: Annotator, stored_round: StoredRound
) -> tuple[str, ...]:
    remarks = []
    if annotator.name != normalize_annotator_name(incoming.metadata.annotator_name):
        remarks.append(
            "Another copy of this project made this packet for "
            f"{incoming.metadata.annotator_name}. A different annotator here has that name, so "
            f'this one is listed as "{annotator.name}".'
        )
    if stored_round.state is RoundState.RETIRED:
        remarks.append(f"{stored_round.name} is retired, so these votes are kept but do not count.")
    if annotator.left_out:
        remarks.append(f"{annotator.name} is left out, so these votes are kept but do not count.")
    if unknown_count := incoming.contents.unknown_count:
        remarks.append(
            f"{format_count(unknown_count, 'answer')} on tweets that this project lacks cannot be "
            "merged. Import those tweets, and merge this file again."
        )
    if incoming.erased_count:
        remarks.append(
            f"Left out: {format_count(incoming.erased_count, 'answer')} on tweets that were erased."
        )
    return tuple(remarks)


def _list_visible_files(directory: Path) -> list[Path]:
    # macOS and Office create hidden companion files with the same extension.
    return sorted(file for file in directory.glob("*") if not file.name.startswith((".", "~$")))


def _is_packet(path: Path) -> bool | None:
    """Return whether `path` is a packet, or None for an unreadable workbook that may hold votes."""
    if path.suffix.lower() == EXCEL_PACKET_SUFFIX:
        return is_excel_packet(path)
    return path.suffix.lower() == PACKET_SUFFIX
