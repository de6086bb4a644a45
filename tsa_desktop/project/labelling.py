"""`Project` methods for labelling tweets and for editing tasks."""

from collections.abc import Sequence
from dataclasses import replace

from tsa_desktop.annotation import responses
from tsa_desktop.annotation.session import Session, build_packet_queue, build_project_queue
from tsa_desktop.domain.labelling import LabellingQueue, SavedResponse
from tsa_desktop.domain.tasks import SENTIMENT, Guidelines, Label, Task, build_task
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.domain.votes import Consensus, EntryKind, TweetSelection
from tsa_desktop.project.base import ProjectBase, detect_corruption
from tsa_desktop.store import consensus, task_changes, tasks, tweets


class LabellingMixin(ProjectBase):
    """Queues and votes.

    `annotator` defaults to the owner in a packet, and to the login name in a project.
    """

    @detect_corruption
    def queue(
        self,
        annotator: str | None = None,
        *,
        task: str = SENTIMENT,
        where: TweetFilter = ALL_TWEETS,
        shuffled: bool = True,
        picks: Sequence[TweetSelection] = (),
    ) -> LabellingQueue:
        """Return the labelling queue of `annotator`, by default the packet's owner or login name.

        `where` filters the tweets. They are in random order, or in import order if `shuffled` is
        false. `picks` takes a result of the `picks` method. A packet defines its own tasks, tweets
        and order, and ignores these parameters.
        """
        annotator_name = responses.resolve_annotator_name(self._store, annotator)
        if self.is_packet:
            return build_packet_queue(self._store, annotator_name)
        return build_project_queue(
            self._store, annotator_name, self.task(task), where, shuffled=shuffled, picks=picks
        )

    @detect_corruption
    def session(self, queue: LabellingQueue) -> Session:
        """Start a labelling session that presents the tweets in `queue` one at a time."""
        return Session(self._store, queue, self._journal)

    @detect_corruption
    def vote(
        self, tweet_id: str, label: str, *, annotator: str | None = None, task: str = SENTIMENT
    ) -> SavedResponse:
        """Cast or change a vote for `label` on `tweet_id`. It is committed to disk on return.

        `annotator` defaults to the owner in a packet, and to the login name in a project.
        """
        return self._save_response(tweet_id, annotator, task, EntryKind.VOTE, label)

    @detect_corruption
    def skip(
        self, tweet_id: str, *, annotator: str | None = None, task: str = SENTIMENT
    ) -> SavedResponse:
        """Move the tweet `tweet_id` to the end of the annotator's queue."""
        return self._save_response(tweet_id, annotator, task, EntryKind.SKIP)

    @detect_corruption
    def mark_off_topic(
        self, tweet_id: str, *, annotator: str | None = None, task: str = SENTIMENT
    ) -> SavedResponse:
        """Record that the annotator considers the tweet `tweet_id` off topic or unreadable."""
        return self._save_response(tweet_id, annotator, task, EntryKind.OFF_TOPIC)

    @detect_corruption
    def flag(
        self,
        tweet_id: str,
        note: str | None = "",
        *,
        annotator: str | None = None,
        task: str = SENTIMENT,
    ) -> None:
        """Flag `tweet_id` for review by the lead, or remove the flag if `note` is None."""
        with self._journal.begin_recorded_write(in_session=False):
            slot = responses.resolve_slot(self._store, tweet_id, self.task(task))
            responses.set_flag(
                self._store, slot, responses.resolve_annotator_name(self._store, annotator), note
            )

    @detect_corruption
    def undo(self, *, annotator: str | None = None) -> SavedResponse | None:
        """Undo the annotator's latest response, and return the response now in effect.

        Its kind is "void" if there was no earlier response. Return None if there is nothing to
        undo.
        """
        with self._journal.begin_recorded_write(in_session=False):
            undo_result = responses.undo_last_response(
                self._store, responses.resolve_annotator_name(self._store, annotator), self.tasks()
            )
        return undo_result[1] if undo_result else None

    @detect_corruption
    def consensus(self, tweet_id: str, *, task: str = SENTIMENT) -> Consensus:
        """Return the votes, state and label of the tweet `tweet_id` in `task`."""
        tweet_pk = tweets.get_tweet_pk(self._store, tweet_id)
        return consensus.get_consensus(self._store, self.task(task), tweet_pk)

    def _save_response(
        self,
        tweet_id: str,
        annotator: str | None,
        task: str,
        kind: EntryKind,
        label: str | None = None,
    ) -> SavedResponse:
        with self._journal.begin_recorded_write(in_session=False):
            slot = responses.resolve_slot(self._store, tweet_id, self.task(task))
            annotator_name = responses.resolve_annotator_name(self._store, annotator)
            return responses.record_response(self._store, slot, annotator_name, kind, label)


class TaskMixin(ProjectBase):
    """Tasks, labels and guidelines."""

    @detect_corruption
    def add_task(
        self,
        name: str,
        labels: Sequence[str | Label],
        *,
        ordered: bool = False,
        guidelines: str = "",
    ) -> Task:
        """Add the task `name` with 2 to 20 `labels`, and return it.

        If `ordered` is true, list the labels in ascending order. Labels given as strings receive a
        default key and colour.
        """
        task = build_task(name, labels, ordered=ordered, guidelines=guidelines)
        return tasks.add_task(self._project_store, task)

    @detect_corruption
    def save_task(self, task: Task) -> Task:
        """Save the labels, label order and guidelines of `task`, an edited stored task."""
        return task_changes.save_task(self._project_store, task)

    @detect_corruption
    def delete_task(self, name: str) -> None:
        """Delete the custom task `name`, which must be unused."""
        task_changes.delete_task(self._back_up_and_get_store("deleting a task"), name)

    @detect_corruption
    def add_label(self, name: str, *, task: str = SENTIMENT) -> Task:
        """Append the label `name` to `task` with an unused key and colour, and return the task."""
        return self.save_task(self.task(task).with_label(name))

    @detect_corruption
    def edit_label(
        self,
        label: str,
        *,
        name: str | None = None,
        key: str | None = None,
        colour: str | None = None,
        task: str = SENTIMENT,
    ) -> Task:
        """Change the `name`, shortcut `key` or `colour` of `label`, and return the task.

        None leaves a value unchanged. The label keeps its votes.
        """
        values = {"name": name, "key": key, "colour": colour}
        changes = {field: value for field, value in values.items() if value is not None}
        return self.save_task(self.task(task).with_label_changes(label, **changes))

    @detect_corruption
    def merge_labels(self, label: str, into: str, *, task: str = SENTIMENT) -> Task:
        """Count the votes and rulings for `label` as `into`. `unmerge_label` reverses this."""
        return task_changes.merge_labels(self._project_store, task, label, into)

    @detect_corruption
    def unmerge_label(self, label: str, *, task: str = SENTIMENT) -> Task:
        """Restore the merged `label` with the votes that were cast for it."""
        return task_changes.unmerge_label(self._project_store, task, label)

    @detect_corruption
    def set_guidelines(self, text: str, *, task: str = SENTIMENT) -> Task:
        """Save `text` as the next version of the guidelines for `task`, unless it is unchanged."""
        return self.save_task(replace(self.task(task), guidelines=text))

    @detect_corruption
    def guidelines(self, task: str = SENTIMENT) -> tuple[Guidelines, ...]:
        """Return every version of the guidelines for `task`, oldest first."""
        return task_changes.list_guideline_versions(self._store, self.task(task))
