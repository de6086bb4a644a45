"""The Python API: `Project`, with one method for each user action.

Each module here holds a mixin with the methods of one workflow step. A mixin inherits only from
`ProjectBase`, and methods that need several mixins are defined on `Project`. Methods delegate to
the core packages, and import a module lazily if it loads numpy or is rarely needed, which keeps
CLI and GUI start-up fast.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tasks import VERACITY
from tsa_desktop.domain.veracity import TriageReport
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.backups import BackupMixin
from tsa_desktop.project.base import StrPath, detect_corruption
from tsa_desktop.project.comparisons import ComparisonMixin
from tsa_desktop.project.explore import ExploreMixin, TopicMixin
from tsa_desktop.project.file_recovery import FileRecoveryMixin
from tsa_desktop.project.gold import GoldMixin
from tsa_desktop.project.labelling import LabellingMixin, TaskMixin
from tsa_desktop.project.lexicons import DomainLexiconMixin, LexiconMixin
from tsa_desktop.project.models import ModelMixin, VeracityMixin
from tsa_desktop.project.packets import PacketMixin
from tsa_desktop.project.tweets import ImportExportMixin, TweetMixin
from tsa_desktop.store.files import require_unused_path
from tsa_desktop.store.lexicons import count_unscored_tweets, get_last_scored_pk

DEFAULT_TRIAGE_GROUP_COUNT = 200


class Project(
    ImportExportMixin,
    TweetMixin,
    LabellingMixin,
    TaskMixin,
    PacketMixin,
    GoldMixin,
    LexiconMixin,
    DomainLexiconMixin,
    ModelMixin,
    VeracityMixin,
    ComparisonMixin,
    TopicMixin,
    ExploreMixin,
    BackupMixin,
    FileRecoveryMixin,
):
    """An open project or packet file. Use it as a context manager, or call `close`.

    Expected failures raise a subclass of `TsaError`. Long-running methods take a `progress` object,
    which receives updates and can cancel the operation.
    """

    @classmethod
    def create_sample(cls, path: StrPath, *, progress: Progress = NULL_PROGRESS) -> Self:
        """Create and open a sample project at `path`.

        It contains model-written tweets, simulated votes, lexicon scores and trained models.
        """
        from tsa_desktop.annotation import sample_project

        require_unused_path(Path(path))
        with (
            TemporaryDirectory() as directory,
            cls.create(Path(directory, "sample.tsa")) as project,
        ):
            project.import_files(
                sample_project.write_sample_tweets(Path(directory, "Sample tweets.csv"))
            )
            for task in project.tasks():
                project.set_quorum(sample_project.SAMPLE_QUORUM, task=task.name)
            sample_project.simulate_votes(project._store)
            project.score(progress=progress)
            for task in project.tasks():
                gold_set = project.freeze(f"simulated-{task.name}", task=task.name)
                project.train(task=task.name, gold=gold_set.name, progress=progress)
                project.predict(task=task.name, progress=progress)
            project.save_copy(path)
            project.close(back_up=False)
        return cls(path)

    @detect_corruption
    def count_missing_results(self) -> dict[str, int]:
        """Count the tweets that lack scores, or a task's predictions, that other tweets have."""
        missing_counts = {}
        if get_last_scored_pk(self._store):
            missing_counts["scores"] = count_unscored_tweets(self._store)
        for task in self.tasks():
            status = self.prediction_status(task.name)
            if status.predicted:
                missing_counts[f"{task.name} predictions"] = status.missing
        return {name: count for name, count in missing_counts.items() if count}

    @detect_corruption
    def update(self, *, progress: Progress = NULL_PROGRESS) -> dict[str, int]:
        """Compute the scores and predictions that some tweets have and others lack.

        Return the number of tweets updated for each kind, such as "scores" or "sentiment
        predictions".
        """
        missing_counts = self.count_missing_results()
        if "scores" in missing_counts:
            self.score(progress=progress)
        for task in self.tasks():
            if f"{task.name} predictions" in missing_counts:
                self.predict(task=task.name, progress=progress)
        return missing_counts

    @detect_corruption
    def triage(
        self, *, top: int = DEFAULT_TRIAGE_GROUP_COUNT, progress: Progress = NULL_PROGRESS
    ) -> TriageReport:
        """Group the flagged tweets by claim, and return the `top` most repeated claims.

        Missing veracity predictions are computed first. To send flagged tweets to annotators, use
        `picks("flagged", task="veracity")` or `Plan(order="flagged")`.
        """
        from tsa_desktop.modeling.fact_checks import triage_flagged_tweets

        if top < 1:
            raise InvalidArgumentError(f"top must be at least 1, not {top}.")
        self.predict(VERACITY, progress=progress)
        return triage_flagged_tweets(self._store, self.task(VERACITY), top, progress)
