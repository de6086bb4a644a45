"""List the tweets that need a ruling, and record or withdraw the lead's rulings."""

from collections import Counter

from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.labelling import RulingCase, RulingQueue, RulingReason
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.store.connection import Store
from tsa_desktop.store.consensus import get_consensus, recount_task
from tsa_desktop.store.rulings import filter_labelled_pks, find_tweets_by_reason, list_responses
from tsa_desktop.store.tweet_rows import read_tweet_rows
from tsa_desktop.store.tweets import (
    exclude_tweets,
    get_tweet_pk,
    read_tweet_ids,
)
from tsa_desktop.store.vote_log import EntrySlot, LogEntry, read_live_entries, supersede_entries

_RULING_KINDS = (EntryKind.RULING,)


def build_ruling_queue(store: Store, task: Task, reason: str | None) -> RulingQueue:
    """Return the tweets that await a ruling, or those listed under `reason` if it is given.

    A ruling resolves every other reason. An off-topic mark makes a tweet pending only if it has no
    label.
    """
    if reason is not None and reason not in list(RulingReason):
        raise InvalidArgumentError(
            f'There is no reason "{reason}". Use one of: {", ".join(RulingReason)}.'
        )
    off_topic_counts = _count_off_topic_marks(store, task)
    ruled_pks = set(find_tweets_by_reason(store, task, RulingReason.RULED))
    pks_by_reason = {RulingReason.OFF_TOPIC: set(off_topic_counts), RulingReason.RULED: ruled_pks}
    labelled_pks = filter_labelled_pks(store, task, list(off_topic_counts))
    pending_pks = off_topic_counts.keys() - labelled_pks
    for each_reason in RulingReason:
        if each_reason not in pks_by_reason:
            pks_by_reason[each_reason] = (
                find_tweets_by_reason(store, task, each_reason).keys() - ruled_pks
            )
            pending_pks |= pks_by_reason[each_reason]
    return RulingQueue(
        ids=read_tweet_ids(
            store, sorted(pending_pks if reason is None else pks_by_reason[RulingReason(reason)])
        ),
        open=len(pending_pks),
        reasons={each_reason: len(pks_by_reason[each_reason]) for each_reason in RulingReason},
        off_topic=tuple(
            sum(mark_count > threshold for mark_count in off_topic_counts.values())
            for threshold in range(max(off_topic_counts.values(), default=0))
        ),
    )


def get_ruling_case(store: Store, task: Task, tweet_id: str) -> RulingCase:
    """Return the tweet `tweet_id` with the votes, notes and reasons that a ruling is based on."""
    with store.begin_read():
        pk = get_tweet_pk(store, tweet_id)
        (row,) = read_tweet_rows(store, [pk])
        vote_status = get_consensus(store, task, pk)
        rulings = read_live_entries(store, EntrySlot(task, pk, None), _RULING_KINDS).values()
        tally = Counter(vote_status.votes.values())
        return RulingCase(
            tweet=row.tweet,
            state=vote_status.state,
            label=vote_status.label,
            quorum=vote_status.quorum,
            tally={name: tally[name] for name in task.label_names},
            says=list_responses(store, task, pk),
            reasons=tuple(
                reason
                for reason in RulingReason
                if find_tweets_by_reason(store, task, reason, tweet_pk=pk)
            ),
            note=next((ruling.note for ruling in rulings), None),
            excluded=row.excluded,
        )


def record_ruling(store: Store, task: Task, tweet_id: str, label: str, note: str | None) -> None:
    """Record the lead's ruling of `label` on `tweet_id`, replacing any earlier ruling."""
    entry = LogEntry(EntryKind.RULING, task.get_label(label).id, (note or "").strip() or None)
    with store.begin_write():
        _write_ruling_entry(store, EntrySlot(task, get_tweet_pk(store, tweet_id), None), entry)


def withdraw_ruling(store: Store, task: Task, tweet_id: str) -> None:
    """Withdraw the ruling on `tweet_id`, so that the votes decide its label again."""
    with store.begin_write():
        slot = EntrySlot(task, get_tweet_pk(store, tweet_id), None)
        if not read_live_entries(store, slot, _RULING_KINDS):
            raise NotFoundError(f'The tweet "{tweet_id}" has no {task.name} ruling to withdraw.')
        _write_ruling_entry(store, slot, LogEntry(EntryKind.VOID))


def _write_ruling_entry(store: Store, slot: EntrySlot, entry: LogEntry) -> None:
    supersede_entries(store, slot, _RULING_KINDS, entry)
    recount_task(store, slot.task.id, slot.tweet_pk)


def exclude_off_topic(store: Store, task: Task, min_marks: int) -> int:
    """Exclude unruled tweets with at least `min_marks` off-topic marks. Return their count."""
    if min_marks < 1:
        raise InvalidArgumentError(
            f"The number of off-topic marks must be at least 1, not {min_marks}. Nothing was "
            "excluded."
        )
    off_topic_counts = _count_off_topic_marks(store, task)
    return exclude_tweets(
        store,
        [pk for pk, mark_count in off_topic_counts.items() if mark_count >= min_marks],
        "off topic",
    )


def _count_off_topic_marks(store: Store, task: Task) -> dict[int, int]:
    """Return the number of off-topic marks by tweet pk. A ruling overrides the marks."""
    mark_counts = find_tweets_by_reason(store, task, RulingReason.OFF_TOPIC)
    ruled_pks = find_tweets_by_reason(store, task, RulingReason.RULED) if mark_counts else {}
    return {pk: mark_count for pk, mark_count in mark_counts.items() if pk not in ruled_pks}
