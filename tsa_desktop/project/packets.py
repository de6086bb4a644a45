"""`Project` methods for annotation rounds, packets and merging."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsa_desktop.domain.rounds import (
    AnnotatorAssignment,
    MergeReport,
    Plan,
    Reassignment,
    Round,
    RoundDistribution,
    RoundState,
)
from tsa_desktop.domain.votes import TweetSelection
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, StrPaths, detect_corruption, to_path_list
from tsa_desktop.store import rounds
from tsa_desktop.store.backups.policy import back_up_after_commit

if TYPE_CHECKING:
    from tsa_desktop.annotation.rounds import PreparedRound


class PacketMixin(ProjectBase):
    """Rounds and packets. A `round` of None selects the latest applicable round."""

    @detect_corruption
    def hand_out(
        self, plan: Plan, folder: StrPath, *, progress: Progress = NULL_PROGRESS
    ) -> RoundDistribution:
        """Start the round described by `plan`, and write each annotator's packet to `folder`.

        The operation is atomic.
        """
        from tsa_desktop.annotation.rounds import start_round

        prepared_round = self._prepare_round(plan, progress)
        return start_round(self._store, prepared_round, Path(folder).absolute(), progress)

    @detect_corruption
    def preview_hand_out(
        self, plan: Plan, *, progress: Progress = NULL_PROGRESS
    ) -> RoundDistribution:
        """Return the assignments that `hand_out` would create for `plan`. Write nothing."""
        return self._prepare_round(plan, progress).summary

    @detect_corruption
    def merge(self, packets: StrPaths, *, progress: Progress = NULL_PROGRESS) -> MergeReport:
        """Merge `packets`, which are paths of packets, Excel sheets or directories of them.

        The operation is atomic, and the result does not depend on the order of merging.
        """
        from tsa_desktop.annotation.merge import merge_packets

        report = merge_packets(self._project_store, to_path_list(packets), progress, commit=True)
        if report.has_new_entries:
            back_up_after_commit(self._store, progress)
        return report

    @detect_corruption
    def preview_merge(
        self, packets: StrPaths, *, progress: Progress = NULL_PROGRESS
    ) -> MergeReport:
        """Return what merging `packets` would add, without modifying the project."""
        from tsa_desktop.annotation.merge import merge_packets

        return merge_packets(self._project_store, to_path_list(packets), progress, commit=False)

    @detect_corruption
    def rounds(self) -> tuple[Round, ...]:
        """Return all rounds, oldest first, with each annotator's progress."""
        return rounds.summarize_rounds(self._project_store, rounds.list_rounds(self._store))

    @detect_corruption
    def reassign(
        self,
        annotator: str,
        folder: StrPath,
        *,
        to: Sequence[str] = (),
        round: str | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> Reassignment:
        """Reassign the unanswered tweets of `annotator`, and write the extra packets to `folder`.

        `to` names the recipients and defaults to the round's other annotators. `round` defaults to
        the annotator's latest.
        """
        from tsa_desktop.annotation.rounds import reassign_tweets

        return reassign_tweets(
            self._project_store, annotator, round, to, Path(folder).absolute(), progress
        )

    @detect_corruption
    def write_packet_again(
        self,
        annotator: str,
        folder: StrPath,
        *,
        round: str | None = None,
        excel: bool = False,
        progress: Progress = NULL_PROGRESS,
    ) -> AnnotatorAssignment:
        """Write a replacement packet for `annotator` to `folder`, with the responses merged so far.

        `round` defaults to the annotator's latest. `excel` also writes an Excel sheet.
        """
        from tsa_desktop.annotation.rounds import rewrite_packet

        output_directory = Path(folder).absolute()
        return rewrite_packet(
            self._project_store, annotator, round, output_directory, progress, excel=excel
        )

    @detect_corruption
    def set_round_quorum(self, quorum: int, round: str | None = None) -> Round:
        """Set the quorum of `round`, by default the latest. It cannot exceed the planned quorum."""
        return self._update_round(round, quorum=quorum)

    @detect_corruption
    def close_round(self, round: str | None = None) -> Round:
        """Close `round`, by default the latest, and list its unsettled tweets for a ruling.

        Late packets can still be merged.
        """
        return self._update_round(round, state=RoundState.CLOSED)

    @detect_corruption
    def retire_round(self, round: str | None = None) -> Round:
        """Stop counting the votes of `round`, by default the latest, for example after a pilot.

        The votes remain in the log.
        """
        return self._update_round(round, state=RoundState.RETIRED)

    @detect_corruption
    def reopen_round(self, round: str | None = None) -> Round:
        """Reopen the closed or retired `round`, by default the latest."""
        return self._update_round(round, state=RoundState.OPEN)

    def _update_round(self, round: str | None, **changes: Any) -> Round:
        from tsa_desktop.annotation.rounds import update_round

        return update_round(self._project_store, round, **changes)

    def _prepare_round(self, plan: Plan, progress: Progress) -> PreparedRound:
        from tsa_desktop.annotation.rounds import prepare_round

        def rank_candidates(candidate_pks: Any, count: int) -> Sequence[TweetSelection]:
            from tsa_desktop.modeling.prediction import select_tweets_to_label

            task = self.task(plan.tasks[0])
            return select_tweets_to_label(
                self._store, task, plan.order, count, plan.seed, progress, candidate_pks
            )

        return prepare_round(self._project_store, plan, rank_candidates, progress)
