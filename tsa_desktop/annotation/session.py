"""Build an annotator's labelling queue, and present it one card at a time."""

from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from time import monotonic

from tsa_desktop.annotation.responses import (
    find_annotator_id,
    list_packet_tasks,
    record_response,
    set_flag,
    undo_last_response,
)
from tsa_desktop.domain.errors import ConflictError, TsaError
from tsa_desktop.domain.labelling import (
    LabellingCard,
    LabellingQueue,
    QueueProgress,
    SavedResponse,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.votes import RESPONSE_KINDS, EntryKind, SelectionMethod, TweetSelection
from tsa_desktop.store import meta, queue, tasks, tweets, vote_log
from tsa_desktop.store.connection import Store
from tsa_desktop.store.session_journal import SessionJournal
from tsa_desktop.store.vote_log import EntrySlot
from tsa_desktop.text.normalization import fix_mojibake

_TIMING_WINDOW_SIZE = 50
_MIN_TIMING_SAMPLES = 5


class Session:
    """One annotator's pass through a labelling queue.

    `card` is the current tweet, or None when the queue is exhausted. Each response is committed
    before its method returns, and a failed write leaves `card` unchanged.
    """

    def __init__(
        self, store: Store, labelling_queue: LabellingQueue, journal: SessionJournal
    ) -> None:
        self.annotator = labelling_queue.annotator
        self.tasks = labelling_queue.tasks
        self._store = store
        self._queue = labelling_queue
        self._journal = journal
        self._start_entry_seq = vote_log.get_last_entry_seq(store)
        self._annotator_id = find_annotator_id(store, labelling_queue.annotator)
        self._practice_rulings = (
            queue.read_practice_feedback(store) if labelling_queue.round is not None else {}
        )
        self._responses = dict(labelling_queue.answered)
        self._kind_counts = Counter(self._responses.values())
        # `_history` has the answered items, `_reopened_items` those reopened by undo, and `_cursor`
        # is the index of the queue's next pending item.
        self._history = list(labelling_queue.answered)
        self._reopened_items: list[int] = []
        self._cursor = 0
        self._revisit_queue = deque(labelling_queue.skipped)
        self._skipped_items = set(labelling_queue.skipped)
        self._durations = deque(
            queue.list_recent_durations(store, self._annotator_id, _TIMING_WINDOW_SIZE),
            _TIMING_WINDOW_SIZE,
        )
        self.card: LabellingCard | None = None
        self.resume()

    @property
    def pace(self) -> QueueProgress:
        """The counts of done and skipped items, and an estimate of the remaining time."""
        done_count = len(self._responses) - self._kind_counts[EntryKind.SKIP]
        remaining_count = (
            len(self._queue.fresh)
            - self._cursor
            + len(self._reopened_items)
            + len(self._skipped_items)
        )
        can_estimate = len(self._durations) >= _MIN_TIMING_SAMPLES and remaining_count > 0
        remaining_seconds = median(self._durations) * remaining_count if can_estimate else None
        return QueueProgress(
            done_count, done_count + remaining_count, len(self._skipped_items), remaining_seconds
        )

    @property
    def position(self) -> int:
        """The index of `card` in the history, or `len(self)` for a new card."""
        return self._position

    @property
    def is_outdated(self) -> bool:
        """Whether `card` is stale, or this annotator has since responded in another session."""
        if self._is_card_stale():
            return True
        annotator_id = find_annotator_id(self._store, self.annotator)
        return self._journal.has_external_entries(annotator_id, self._start_entry_seq)

    def __len__(self) -> int:
        return len(self._history)

    def get_history_card(self, position: int) -> LabellingCard:
        """Return the card at `position` in the history."""
        return self._load_card(self._history[position])

    def go_to(self, position: int) -> None:
        """Show the card at `position` in the history, or the next pending card if past its end."""
        index = max(0, min(position, len(self._history)))
        with self._store.begin_read():
            item = self._history[index] if index < len(self._history) else self._find_next_item()
            card = None if item is None else self._load_card(item)
        self._set_current_card(index, item, card)

    def _set_current_card(
        self, position: int, item: int | None, card: LabellingCard | None
    ) -> None:
        """Update the position, item and card together, so that a response applies to `card`."""
        self._position = position
        self._current_item = item
        self.card = card
        self._display_time = monotonic()

    def go_back(self) -> None:
        """Show the previous card in the history."""
        self.go_to(self._position - 1)

    def go_forward(self) -> None:
        """Show the next card in the history, or the next pending card."""
        self.go_to(self._position + 1)

    def resume(self) -> None:
        """Show the next pending card."""
        self.go_to(len(self._history))

    def revisit_skipped(self) -> None:
        """Requeue the skipped items in history order, and show the next pending card."""
        self._revisit_queue = deque(item for item in self._history if item in self._skipped_items)
        self.resume()

    def vote(self, label: str) -> SavedResponse:
        """Vote for `label` on the current card, and advance."""
        return self._submit_response(EntryKind.VOTE, label)

    def skip(self) -> SavedResponse:
        """Skip the current card, and advance."""
        return self._submit_response(EntryKind.SKIP)

    def mark_off_topic(self) -> SavedResponse:
        """Mark the current card as off topic, and advance."""
        return self._submit_response(EntryKind.OFF_TOPIC)

    def set_flag(self, note: str | None = "") -> None:
        """Flag the current card for the lead with `note`, or remove the flag if `note` is None."""
        item = self._require_current_item()
        with self._begin_write():
            self._reject_stale_card()
            set_flag(self._store, self._get_slot(item), self.annotator, note)
            self._save_annotator()
            card = self._load_card(item)
        self.card = card

    def undo(self) -> bool:
        """Undo the latest response and show its card. Return False if there is nothing to undo."""
        with self._begin_write():
            undo_result = undo_last_response(self._store, self.annotator, self.tasks)
            if undo_result is None:
                return False
            slot, restored = undo_result
            item = slot.tweet_pk * len(self.tasks) + self.tasks.index(slot.task)
            self._annotator_id = slot.annotator_id
            card = self._load_card(item)
        self._update_history(item, restored.kind)
        if restored.kind is EntryKind.VOID:
            self._reopened_items.append(item)
        position = len(self._history) - 1 if item in self._responses else len(self._history)
        self._set_current_card(position, item, card)
        return True

    def _submit_response(self, kind: EntryKind, label: str | None = None) -> SavedResponse:
        item, is_new = self._require_current_item(), self._position == len(self._history)
        slot, seconds = self._get_slot(item), round(monotonic() - self._display_time, 2)
        selection_method = self._queue.picked.get(slot.tweet_pk, self._queue.chosen)
        with self._begin_write():
            self._reject_stale_card()
            response = record_response(
                self._store,
                slot,
                self.annotator,
                kind,
                label,
                seconds=seconds,
                selection_method=selection_method,
            )
            self._save_annotator()
        if is_new:
            self._pop_next_item()
            self._durations.append(seconds)
        self._update_history(item, response.kind)
        try:
            self.resume()
        except TsaError:
            # The response is committed, but another process locked the file before the next card
            # could be read.
            card = (
                replace(self.card, answer=response.kind, label=response.label)
                if self.card
                else None
            )
            self._set_current_card(len(self._history) - 1, item, card)
        return response

    @contextmanager
    def _begin_write(self) -> Iterator[None]:
        previous_id = self._annotator_id
        try:
            with self._journal.begin_recorded_write():
                yield
        except BaseException:
            # A new annotator's row was rolled back, and its id may be reused.
            self._annotator_id = previous_id
            raise

    def _save_annotator(self) -> None:
        self._annotator_id = find_annotator_id(self._store, self.annotator)
        if meta.get_value(self._store, "annotator") != self.annotator:
            meta.set_value(self._store, "annotator", self.annotator)

    def _is_card_stale(self) -> bool:
        """Return whether the pks of the card's tweet or labels are missing or were reused.

        That happens if another process deletes those rows, or overwrites the file.
        """
        if self.card is None:
            return False
        slot = self._get_slot(self._require_current_item())
        texts = tweets.read_texts(self._store, [slot.tweet_pk])
        task = tasks.find_task(self._store, slot.task.name)
        return (
            [fix_mojibake(text) for text in texts] != [self.card.tweet.text]
            or task is None
            or not _get_label_identities(slot.task) <= _get_label_identities(task)
        )

    def _reject_stale_card(self) -> None:
        if self._is_card_stale():
            raise ConflictError(
                f"{self._store.path.name} no longer has this tweet or these labels. Another "
                "program or window has changed or overwritten the file."
            )

    def _update_history(self, item: int, kind: EntryKind) -> None:
        """Update the counts, the history and the skipped items after a response to `item`."""
        previous_kind = self._responses.pop(item, None)
        if previous_kind is not None:
            self._kind_counts[previous_kind] -= 1
            self._history.remove(item)
        if kind is not EntryKind.VOID:
            self._responses[item] = kind
            self._kind_counts[kind] += 1
            self._history.append(item)
        if kind is not EntryKind.SKIP:
            self._skipped_items.discard(item)
        elif item not in self._skipped_items:
            self._skipped_items.add(item)
            self._revisit_queue.append(item)

    def _find_next_item(self) -> int | None:
        if self._reopened_items:
            return self._reopened_items[-1]
        while self._cursor < len(self._queue.fresh) or self._revisit_queue:
            is_pending = self._cursor < len(self._queue.fresh)
            item = self._queue.fresh[self._cursor] if is_pending else self._revisit_queue[0]
            is_eligible = is_pending or item in self._skipped_items
            if is_eligible and queue.is_slot_open(self._store, self._get_slot(item)):
                return item
            self._skipped_items.discard(item)
            self._pop_next_item()
        return None

    def _pop_next_item(self) -> None:
        """Remove the item at the head of the queue."""
        if self._reopened_items:
            self._reopened_items.pop()
        elif self._cursor < len(self._queue.fresh):
            self._cursor += 1
        else:
            self._revisit_queue.popleft()

    def _require_current_item(self) -> int:
        if self._current_item is None:
            raise ConflictError(f"No tweet is left for {self.annotator} to label.")
        return self._current_item

    def _get_slot(self, item: int) -> EntrySlot:
        pk, task_index = divmod(item, len(self.tasks))
        return EntrySlot(self.tasks[task_index], pk, self._annotator_id or 0, self._queue.round)

    def _load_card(self, item: int) -> LabellingCard:
        slot = self._get_slot(item)
        with self._store.begin_read():
            tweet = tweets.get_tweet(self._store, slot.tweet_pk)
            entries = vote_log.read_live_entries(
                self._store, slot, (*RESPONSE_KINDS, EntryKind.FLAG)
            ).values()
            label_names = tasks.read_label_names(self._store)
        response = next((entry for entry in entries if entry.kind in RESPONSE_KINDS), None)
        flag_note = next(
            (entry.note or "" for entry in entries if entry.kind is EntryKind.FLAG), None
        )
        tweet = replace(tweet, text=fix_mojibake(tweet.text))
        if self._queue.round is None:
            # A project's other columns may hold labels or scores. A packet has only the fields that
            # the lead selected.
            tweet = replace(tweet, author=None, fields={})
        label = label_names.get(response.label_id or 0) if response else None
        is_practice = (slot.tweet_pk, slot.task.id) in self._practice_rulings
        return LabellingCard(
            tweet, slot.task, response.kind if response else None, label, flag_note, is_practice
        )


def build_packet_queue(store: Store, annotator_name: str) -> LabellingQueue:
    """Return the labelling queue of a packet.

    Each item encodes a tweet and a task as `pk * task_count + task_index`.
    """
    packet_tasks = list_packet_tasks(store)
    responses = _read_responses(store, annotator_name, packet_tasks)
    practice_rulings = queue.read_practice_feedback(store)
    practice_pks = {pk for pk, _ in practice_rulings}
    items = (
        pk * len(packet_tasks) + task_index
        for pk in queue.list_packet_tweet_pks(store)
        for task_index, task in enumerate(packet_tasks)
        if pk not in practice_pks or (pk, task.id) in practice_rulings
    )
    pending_items = array("q", (item for item in items if item not in responses))
    return LabellingQueue(
        annotator_name,
        packet_tasks,
        pending_items,
        responses,
        _list_skipped_items(responses),
        queue.get_packet_round_id(store),
    )


def build_project_queue(
    store: Store,
    annotator_name: str,
    task: Task,
    where: TweetFilter,
    *,
    shuffled: bool,
    picks: Sequence[TweetSelection],
) -> LabellingQueue:
    """Return the tweets that match `where` and need a vote by `annotator_name`, `picks` first."""
    # Deferred, so that the commands that build no queue do not import NumPy.
    import numpy as np

    from tsa_desktop.store.selection import select_tweets

    matching_pks = select_tweets(store, replace(where, task=task.name))
    open_pks = queue.list_queued_pks(
        store, task, find_annotator_id(store, annotator_name), matching_pks, shuffled=shuffled
    )
    if picks:
        priority_pks = np.array([pick.tweet for pick in picks])
        open_pks = np.concatenate(
            [
                priority_pks[np.isin(priority_pks, open_pks)],
                open_pks[~np.isin(open_pks, priority_pks)],
            ]
        )
    responses = _read_responses(store, annotator_name, (task,))
    skipped_pks = np.array(_list_skipped_items(responses), dtype=np.int64)
    pending_items = array("q", open_pks[~np.isin(open_pks, skipped_pks)].astype(np.int64).tobytes())
    if where.has_conditions:
        selection_method = SelectionMethod.MANUAL
    else:
        selection_method = SelectionMethod.RANDOM if shuffled else SelectionMethod.IN_ORDER
    selection_methods = {pick.tweet: pick.chosen for pick in picks}
    skipped_items = skipped_pks[np.isin(skipped_pks, open_pks)].tolist()
    return LabellingQueue(
        annotator_name,
        (task,),
        pending_items,
        responses,
        skipped_items,
        None,
        selection_method,
        selection_methods,
    )


def _read_responses(
    store: Store, annotator_name: str, active_tasks: Sequence[Task]
) -> dict[int, EntryKind]:
    """Map each queue item that the annotator has answered to the kind of the response."""
    task_indices = {task.id: index for index, task in enumerate(active_tasks)}
    return {
        pk * len(active_tasks) + task_indices[task_id]: kind
        for pk, task_id, kind in queue.list_local_responses(
            store, find_annotator_id(store, annotator_name)
        )
        if task_id in task_indices
    }


def _get_label_identities(task: Task) -> set[tuple[int, int, str]]:
    """Return (task id, label id, original name) for each label of `task`."""
    return {(task.id, label.id, label.origins[0]) for label in task.labels}


def _list_skipped_items(responses: dict[int, EntryKind]) -> list[int]:
    return [item for item, kind in responses.items() if kind is EntryKind.SKIP]
