"""`Project` methods that compare training methods."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tsa_desktop.domain.comparisons import (
    ABLATION_METHOD,
    ABLATION_SPLIT,
    DEFAULT_COMPARISON_METHODS,
    Chart,
    Comparison,
    GroupMetrics,
    MethodConfig,
    PredictedTweet,
    Split,
    build_ablation_configs,
    parse_method_configs,
)
from tsa_desktop.domain.errors import MissingDependencyError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.methods import describe_missing_libraries
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store import comparisons


class ComparisonMixin(ProjectBase):
    """Method comparisons. A `name` of None selects the latest comparison for `task`."""

    @detect_corruption
    def compare(
        self,
        methods: Iterable[str | MethodConfig] = DEFAULT_COMPARISON_METHODS,
        *,
        task: str = SENTIMENT,
        gold: str | None = None,
        labels: str | None = None,
        split: Split | None = None,
        seeds: Sequence[int] = (0,),
        name: str | None = None,
        progress: Progress = NULL_PROGRESS,
        **settings: Any,
    ) -> Comparison:
        """Train and evaluate `methods` on the same folds, and store the results as `name`.

        Each method is a name such as "svm" or a specification such as "svm:features=cbow". Labels
        come from the gold set `gold`, the program or lexicon `labels`, or else the current settled
        labels. `split` defaults to five folds, and the run is repeated for each of `seeds`.
        `settings` apply to every method that has them.

        No model is stored, and the active model is unchanged. A cancelled comparison keeps the
        results of the methods that finished.
        """
        from tsa_desktop.modeling.comparison.runner import create_comparison, run_comparison

        store, configs = self._project_store, parse_method_configs(methods, settings)
        comparison = create_comparison(
            store,
            self.task(task),
            split or Split(),
            seeds,
            gold=gold,
            source=labels,
            name=name,
            progress=progress,
        )
        return run_comparison(store, comparison, configs, progress)

    @detect_corruption
    def ablate(
        self,
        task: str = SENTIMENT,
        *,
        gold: str | None = None,
        labels: str | None = None,
        split: Split = ABLATION_SPLIT,
        seeds: Sequence[int] = (0,),
        name: str | None = None,
        progress: Progress = NULL_PROGRESS,
        **settings: Any,
    ) -> Comparison:
        """Compare elm-lstm with one to nine of its feature groups.

        `settings` are elm-lstm settings, and the other parameters are those of `compare`. `split`
        defaults to a 10% test set.
        """
        if error_message := describe_missing_libraries(ABLATION_METHOD):
            raise MissingDependencyError(error_message)
        existing_names = [comparison.name for comparison in self.comparisons()]
        return self.compare(
            build_ablation_configs(settings),
            task=task,
            gold=gold,
            labels=labels,
            split=split,
            seeds=seeds,
            name=name or make_unique_name("ablation", existing_names),
            progress=progress,
        )

    @detect_corruption
    def extend_comparison(
        self,
        methods: Iterable[str | MethodConfig] = (),
        *,
        name: str | None = None,
        task: str = SENTIMENT,
        progress: Progress = NULL_PROGRESS,
        **settings: Any,
    ) -> Comparison:
        """Run additional `methods` on the folds of the comparison `name`.

        Methods left pending by a cancelled run are run first. `settings` apply to every new method
        that has them.
        """
        from tsa_desktop.modeling.comparison.runner import run_comparison

        return run_comparison(
            self._project_store,
            self._get_stored_comparison(name, task),
            parse_method_configs(methods, settings),
            progress,
        )

    @detect_corruption
    def join_comparison(
        self,
        path: StrPath,
        *,
        called: str | None = None,
        mapping: Mapping[str, str] | None = None,
        name: str | None = None,
        task: str = SENTIMENT,
        progress: Progress = NULL_PROGRESS,
    ) -> Comparison:
        """Add the external predictions in the file `path` to the comparison `name`.

        `called` is their name in the results, by default the file's name. `mapping` translates the
        file's label values.
        """
        from tsa_desktop.modeling.comparison.runner import import_external_predictions

        comparison = self._get_stored_comparison(name, task)
        return import_external_predictions(
            self._project_store, comparison, Path(path), called, mapping or {}, progress
        )

    @detect_corruption
    def comparisons(self, task: str | None = None) -> tuple[Comparison, ...]:
        """Return the comparisons for `task`, or for all tasks, oldest first.

        A cancelled comparison has empty `standings` here; `comparison` computes them.
        """
        task_id = task and self.task(task).id
        stored_comparisons = comparisons.list_comparisons(self._store)
        return tuple(
            comparison for comparison in stored_comparisons if task_id in (None, comparison.task.id)
        )

    @detect_corruption
    def comparison(
        self, name: str | None = None, *, task: str = SENTIMENT, progress: Progress = NULL_PROGRESS
    ) -> Comparison:
        """Return the comparison `name`, or the latest for `task`, with its results."""
        from tsa_desktop.modeling.comparison.results import ensure_method_results

        return ensure_method_results(self._store, self._get_stored_comparison(name, task), progress)

    @detect_corruption
    def comparison_tweets(
        self,
        label: str,
        predicted: str,
        *,
        method: str | None = None,
        name: str | None = None,
        task: str = SENTIMENT,
    ) -> tuple[PredictedTweet, ...]:
        """Return the tweets with the true label `label` that `method` predicted as `predicted`.

        `method` defaults to the best method in the comparison `name`.
        """
        from tsa_desktop.modeling.comparison.results import list_confusion_cell_tweets

        return list_confusion_cell_tweets(
            self._store, self.comparison(name, task=task), method, label, predicted
        )

    @detect_corruption
    def comparison_groups(
        self,
        *,
        column: str = "",
        keywords: Sequence[str] = (),
        name: str | None = None,
        task: str = SENTIMENT,
    ) -> tuple[GroupMetrics, ...]:
        """Return each method's metrics for the tweets grouped by `keywords` or by `column`.

        `column` is an imported field, "author", "day" or "month".
        """
        from tsa_desktop.modeling.comparison.results import evaluate_by_group

        return evaluate_by_group(self._store, self.comparison(name, task=task), column, keywords)

    @detect_corruption
    def export_comparison(
        self,
        path: StrPath,
        part: str = "",
        chart: Chart | None = None,
        *,
        name: str | None = None,
        task: str = SENTIMENT,
    ) -> Path:
        """Export `part` of the comparison `name` to `path`, and return the absolute path.

        `part` is "table", "classes", "folds", "predictions" or a chart kind. It defaults to the
        results table, or to its bar chart for an image file. `chart` selects the method, metric,
        label and groups.
        """
        from tsa_desktop.analysis.comparison import export_comparison

        target = Path(path).absolute()
        export_comparison(
            self._store, self.comparison(name, task=task), target, part, chart or Chart()
        )
        return target

    @detect_corruption
    def delete_comparison(self, name: str) -> None:
        """Delete the comparison `name`."""
        comparison = self._get_stored_comparison(name, SENTIMENT)
        comparisons.delete_comparison(
            self._back_up_and_get_store("deleting a comparison"), comparison
        )

    def _get_stored_comparison(self, name: str | None, task: str) -> Comparison:
        return comparisons.get_comparison(self._store, self.task(task), name)
