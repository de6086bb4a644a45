"""Record, flag and undo an annotator's responses, inside or outside a labelling session."""

from dataclasses import replace
from getpass import getuser

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.labelling import (
    PracticeFeedback,
    SavedResponse,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import RESPONSE_KINDS, EntryKind, SelectionMethod
from tsa_desktop.store import meta, queue, tasks, tweets, vote_log
from tsa_desktop.store.connection import Store
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.vote_log import EntrySlot, LogEntry


def resolve_annotator_name(store: Store, name: str | None) -> str:
    """Return the packet's owner, else `name`, else the login name.

    Raises InvalidArgumentError if `store` is a packet and `name` is not its owner.
    """
    if meta.is_packet(store):
        owner = meta.get_value(store, "annotator") or ""
        if (
            name is not None
            and vote_log.normalize_annotator_name(name).casefold() != owner.casefold()
        ):
            raise InvalidArgumentError(
                f"{store.path.name} is {owner}'s packet, so {name} cannot vote in it. "
                "Ask the lead for a packet of your own."
            )
        return owner
    name = vote_log.validate_annotator_name(getuser() if name is None else name)
    annotator = vote_log.find_annotator(store, name)
    return annotator.name if annotator else name


def find_annotator_id(store: Store, name: str) -> int | None:
    """Return the id of the annotator `name`, or None if there is none."""
    annotator = vote_log.find_annotator(store, name)
    return annotator.id if annotator else None


def list_packet_tasks(store: Store) -> tuple[Task, ...]:
    """Return the tasks of the packet `store`, in the order in which they are asked."""
    tasks_by_id = {task.id: task for task in tasks.list_tasks(store)}
    return tuple(tasks_by_id[task_id] for task_id in queue.list_packet_task_ids(store))


def resolve_slot(store: Store, tweet_id: str, task: Task) -> EntrySlot:
    """Return the log slot for `tweet_id` and `task`. A packet must include `task`."""
    round_id = None
    if meta.is_packet(store):
        round_id = queue.get_packet_round_id(store)
        task_names = [packet_task.name for packet_task in list_packet_tasks(store)]
        if task.name not in task_names:
            raise InvalidArgumentError(
                f"{store.path.name} does not ask about {task.name}. Use one of: "
                f"{', '.join(task_names)}."
            )
    return EntrySlot(task, tweets.get_tweet_pk(store, tweet_id), None, round_id)


def record_response(
    store: Store,
    slot: EntrySlot,
    annotator_name: str,
    kind: EntryKind,
    label: str | None = None,
    *,
    seconds: float | None = None,
    selection_method: SelectionMethod | None = None,
) -> SavedResponse:
    """Commit a vote, skip or off-topic mark. A skip never replaces an existing response."""
    entry = LogEntry(kind, None if label is None else slot.task.get_label(label).id)
    with store.begin_write():
        slot = replace(
            slot, annotator_id=vote_log.get_or_create_annotator(store, annotator_name).id
        )
        current_entries = list(vote_log.read_live_entries(store, slot, RESPONSE_KINDS).values())
        if kind is EntryKind.SKIP and current_entries:
            entry = current_entries[-1]
        elif current_entries != [entry]:
            if selection_method and kind is EntryKind.VOTE:
                queue.record_selection_method(store, slot, selection_method)
            vote_log.supersede_entries(store, slot, RESPONSE_KINDS, entry, seconds=seconds)
            recount_task(store, slot.task.id, slot.tweet_pk)
        return _build_response(store, slot, annotator_name, entry)


def set_flag(store: Store, slot: EntrySlot, annotator_name: str, note: str | None) -> None:
    """Flag a tweet for the lead with `note`, or remove the flag if `note` is None."""
    with store.begin_write():
        slot = replace(
            slot, annotator_id=vote_log.get_or_create_annotator(store, annotator_name).id
        )
        if note is not None:
            vote_log.supersede_entries(
                store, slot, [EntryKind.FLAG], LogEntry(EntryKind.FLAG, note=note.strip() or None)
            )
        elif vote_log.read_live_entries(store, slot, [EntryKind.FLAG]):
            vote_log.supersede_entries(store, slot, [EntryKind.FLAG], LogEntry(EntryKind.VOID))


def undo_last_response(
    store: Store, annotator_name: str, active_tasks: tuple[Task, ...]
) -> tuple[EntrySlot, SavedResponse] | None:
    """Undo the annotator's latest response in `active_tasks`, or return None if there is none.

    Returns the slot and the restored response, whose kind is VOID if there was no earlier one.
    """
    with store.begin_write():
        undoable = vote_log.find_last_undoable(
            store, find_annotator_id(store, annotator_name) or 0, active_tasks
        )
        if undoable is None:
            return None
        slot, previous_entry = undoable
        vote_log.supersede_entries(store, slot, RESPONSE_KINDS, previous_entry, undo=True)
        recount_task(store, slot.task.id, slot.tweet_pk)
        return slot, replace(
            _build_response(store, slot, annotator_name, previous_entry), feedback=None
        )


def _build_response(
    store: Store, slot: EntrySlot, annotator_name: str, entry: LogEntry
) -> SavedResponse:
    label_names = tasks.read_label_names(store)
    feedback = None
    if slot.round_id is not None and entry.kind in (EntryKind.VOTE, EntryKind.OFF_TOPIC):
        ruled_label_id, note = queue.read_practice_feedback(store).get(
            (slot.tweet_pk, slot.task.id), (None, None)
        )
        if ruled_label_id is not None:
            is_correct = ruled_label_id == entry.label_id
            feedback = PracticeFeedback(is_correct, label_names[ruled_label_id], note)
    tweet_id = tweets.get_tweet(store, slot.tweet_pk).id
    return SavedResponse(
        tweet_id,
        slot.task.name,
        annotator_name,
        entry.kind,
        label_names.get(entry.label_id or 0),
        feedback,
    )
