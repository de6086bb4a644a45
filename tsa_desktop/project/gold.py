"""`Project` methods for agreement, rulings and gold sets."""

from dataclasses import replace
from pathlib import Path

from tsa_desktop.annotation import rulings
from tsa_desktop.domain.agreement import Agreement, AnnotatorMetrics
from tsa_desktop.domain.gold import (
    MAJORITY,
    GoldExportReport,
    GoldSet,
    LabelDifference,
    RulePreview,
)
from tsa_desktop.domain.labelling import RulingCase, RulingQueue
from tsa_desktop.domain.tasks import SENTIMENT, validate_task
from tsa_desktop.domain.votes import TaskCounts
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store import consensus, gold


class GoldMixin(ProjectBase):
    """Inter-annotator agreement, rulings and gold sets."""

    @detect_corruption
    def counts(self, task: str = SENTIMENT) -> TaskCounts:
        """Return the number of settled, disputed, ruled and waiting tweets for `task`."""
        return consensus.compute_task_counts(self._store, self.task(task))

    @detect_corruption
    def set_quorum(self, quorum: int, *, task: str = SENTIMENT) -> TaskCounts:
        """Set the number of votes required per tweet, and return the new counts for `task`.

        Tweets that were distributed in a round keep that round's quorum.
        """
        updated_task = replace(self.task(task), quorum=quorum)
        validate_task(updated_task)
        consensus.set_quorum(self._project_store, updated_task)
        return self.counts(task)

    @detect_corruption
    def agreement(
        self, task: str = SENTIMENT, *, round: str | None = None, progress: Progress = NULL_PROGRESS
    ) -> Agreement:
        """Compute inter-annotator agreement for `task` over all counted votes.

        If `round` is given, use only that round's votes, even if it is retired.
        """
        from tsa_desktop.annotation.agreement import compute_agreement
        from tsa_desktop.store.votes import read_vote_arrays

        progress.start_stage("Measuring agreement")
        return compute_agreement(
            read_vote_arrays(self._store, self.task(task), round, progress).select_counted()
        )

    @detect_corruption
    def annotator_figures(
        self, task: str = SENTIMENT, *, round: str | None = None, progress: Progress = NULL_PROGRESS
    ) -> tuple[AnnotatorMetrics, ...]:
        """Return each annotator's progress, speed, agreement, label bias and hidden check results.

        If `round` is given, use only that round's votes.
        """
        from tsa_desktop.annotation.agreement import compute_annotator_metrics

        return compute_annotator_metrics(self._store, self.task(task), round, progress)

    @detect_corruption
    def leave_out(self, annotator: str, left_out: bool = True) -> None:
        """Stop counting the votes of `annotator` in all tasks, or resume if `left_out` is false.

        No votes are deleted.
        """
        consensus.set_left_out(self._project_store, annotator, left_out)

    @detect_corruption
    def ruling_queue(self, task: str = SENTIMENT, *, reason: str | None = None) -> RulingQueue:
        """Return the tweets that need a ruling, or only those listed for `reason`.

        `reason` is "disputed", "flagged", "conflict", "closed", "off-topic" or "ruled".
        """
        return rulings.build_ruling_queue(self._store, self.task(task), reason)

    @detect_corruption
    def case(self, tweet_id: str, *, task: str = SENTIMENT) -> RulingCase:
        """Return the tweet `tweet_id` with every annotator's votes, marks and notes."""
        return rulings.get_ruling_case(self._store, self.task(task), tweet_id)

    @detect_corruption
    def rule(
        self, tweet_id: str, label: str, *, task: str = SENTIMENT, note: str | None = None
    ) -> RulingCase:
        """Set the label of `tweet_id` by a ruling, which overrides the votes without deleting them.

        Annotators see `note` if the tweet is used for practice.
        """
        rulings.record_ruling(self._project_store, self.task(task), tweet_id, label, note)
        return self.case(tweet_id, task=task)

    @detect_corruption
    def withdraw_ruling(self, tweet_id: str, *, task: str = SENTIMENT) -> RulingCase:
        """Withdraw the ruling on `tweet_id`, so that the votes determine its label again."""
        rulings.withdraw_ruling(self._project_store, self.task(task), tweet_id)
        return self.case(tweet_id, task=task)

    @detect_corruption
    def exclude_off_topic(self, at_least: int = 1, *, task: str = SENTIMENT) -> int:
        """Exclude the unruled tweets that `at_least` annotators marked as off topic.

        Return the number of tweets excluded.
        """
        return rulings.exclude_off_topic(self._project_store, self.task(task), at_least)

    @detect_corruption
    def preview_rules(
        self, task: str = SENTIMENT, *, progress: Progress = NULL_PROGRESS
    ) -> tuple[RulePreview, ...]:
        """Return each aggregation rule's current result and its difference from majority vote."""
        from tsa_desktop.annotation.gold import preview_rules

        return preview_rules(self._store, self.task(task), progress)

    @detect_corruption
    def freeze(
        self,
        name: str | None = None,
        *,
        task: str = SENTIMENT,
        rule: str = MAJORITY,
        progress: Progress = NULL_PROGRESS,
    ) -> GoldSet:
        """Create an immutable gold set from the current votes and rulings for `task`.

        `name` defaults to the task's name and a number. `rule` is the aggregation rule: "majority",
        "plurality", "median" or "dawid-skene".
        """
        from tsa_desktop.annotation.gold import freeze_gold_set

        return freeze_gold_set(
            self._project_store, self.task(task), name, rule=rule, progress=progress
        )

    @detect_corruption
    def gold_sets(self) -> tuple[GoldSet, ...]:
        """Return the gold sets of all tasks, oldest first."""
        return gold.list_gold_sets(self._store)

    @detect_corruption
    def gold_set(self, name: str) -> GoldSet:
        """Return the gold set `name`."""
        return gold.get_gold_set(self._store, name)

    @detect_corruption
    def gold_labels(self, name: str) -> dict[str, str]:
        """Return the labels of the gold set `name` by tweet id, as they were named when frozen."""
        return gold.read_gold_labels_by_tweet_id(self._store, self.gold_set(name))

    @detect_corruption
    def compare_gold(self, first: str, second: str) -> LabelDifference:
        """Return the label differences from the gold set `first` to the gold set `second`."""
        from tsa_desktop.annotation.gold import compare_gold_sets

        return compare_gold_sets(self._store, self.gold_set(first), self.gold_set(second))

    @detect_corruption
    def export_gold(
        self,
        path: StrPath,
        name: str | None = None,
        *,
        task: str = SENTIMENT,
        seed: int = 0,
        texts: bool = True,
        names: bool = True,
        progress: Progress = NULL_PROGRESS,
    ) -> GoldExportReport:
        """Export the gold set `name` to `path`, and its votes and a data sheet next to it.

        `name` defaults to the latest set for `task`. The train/test split is the one that training
        uses with `seed`. For publication, set `texts` to false to omit tweet texts, and `names` to
        false to replace annotator names with numbers.
        """
        from tsa_desktop.annotation.gold_export import export_gold_set
        from tsa_desktop.modeling.datasets import read_test_tweet_pks

        store = self._store
        gold_set = self.gold_set(name) if name else gold.get_latest_gold_set(store, self.task(task))
        test_pks = read_test_tweet_pks(store, gold_set, seed)
        return export_gold_set(
            store,
            gold_set,
            Path(path),
            test_pks=test_pks,
            seed=seed,
            include_texts=texts,
            include_names=names,
            progress=progress,
        )

    @detect_corruption
    def delete_gold(self, name: str) -> None:
        """Delete the gold set `name`, provided that no model was trained on it.

        Votes and rulings are kept.
        """
        gold.delete_gold_set(
            self._back_up_and_get_store("deleting a gold set"), self.gold_set(name)
        )
