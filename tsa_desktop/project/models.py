"""`Project` methods for training, prediction and fact checks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tsa_desktop.annotation import label_changes
from tsa_desktop.domain.evaluation import (
    Evaluation,
    LearningCurve,
    MachineLabelEvaluation,
    SuspectedLabelError,
)
from tsa_desktop.domain.imports import ImportOptions
from tsa_desktop.domain.methods import DEFAULT_METHOD, nest_cleaning_overrides
from tsa_desktop.domain.models import (
    Explanation,
    LabelChanges,
    Model,
    PredictionEstimate,
    PredictionStatus,
    PredictionSummary,
)
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import SENTIMENT, VERACITY
from tsa_desktop.domain.training_history import TrainingEstimate
from tsa_desktop.domain.veracity import CheckedClaim, ClaimImportReport, CrossTable, Evidence
from tsa_desktop.domain.votes import TweetSelection
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store import claims, models


class ModelMixin(ProjectBase):
    """Model training, evaluation, management and prediction."""

    @detect_corruption
    def train(
        self,
        task: str = SENTIMENT,
        *,
        method: str = DEFAULT_METHOD,
        gold: str | None = None,
        labels: str | None = None,
        name: str | None = None,
        seed: int = 0,
        refit: bool = False,
        progress: Progress = NULL_PROGRESS,
        **settings: SettingValue,
    ) -> Model:
        """Train a model for `task` with `method`, evaluate it on held-out tweets, and activate it.

        Labels come from the gold set `gold`, the program or lexicon `labels`, or else the current
        settled labels. `refit` retrains on all labels, including the test set, after evaluation.
        `settings` are the method's settings or cleaning steps. A failed or cancelled run changes
        nothing.
        """
        from tsa_desktop.modeling.training import train_model

        return train_model(
            self._project_store,
            self.task(task),
            method,
            nest_cleaning_overrides(method, settings),
            gold=gold,
            source=labels,
            name=name,
            seed=seed,
            refit=refit,
            progress=progress,
        )

    @detect_corruption
    def estimate_training(
        self,
        task: str = SENTIMENT,
        *,
        method: str,
        gold: str | None = None,
        labels: str | None = None,
        refit: bool = False,
        progress: Progress = NULL_PROGRESS,
        **settings: SettingValue,
    ) -> TrainingEstimate:
        """Estimate the duration of `train` for a neural `method` by timing a few training steps."""
        from tsa_desktop.modeling.training import estimate_training_time

        return estimate_training_time(
            self._project_store,
            self.task(task),
            method,
            nest_cleaning_overrides(method, settings),
            gold=gold,
            source=labels,
            refit=refit,
            progress=progress,
        )

    @detect_corruption
    def evaluate(
        self,
        path: StrPath,
        *,
        task: str = SENTIMENT,
        model: str | None = None,
        text: str | None = None,
        label: str | None = None,
        mapping: Mapping[str, str] | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> Evaluation:
        """Evaluate `model`, by default the active one, on the labelled file at `path`.

        `text` and `label` name the columns, and `mapping` translates the file's label values.
        Nothing is imported.
        """
        from tsa_desktop.io.import_plan import read_labelled_texts
        from tsa_desktop.modeling.evaluation import evaluate_pairs
        from tsa_desktop.modeling.registry import load_model

        loaded_model = load_model(self._project_store, self.model(model, task=task))
        options = ImportOptions(text=text, label=(label,) if label else (), mapping=mapping or {})
        labelled_texts = read_labelled_texts(Path(path), loaded_model.task, options, progress)
        return evaluate_pairs(loaded_model, labelled_texts, Path(path).name, progress)

    @detect_corruption
    def models(self, task: str | None = None) -> tuple[Model, ...]:
        """Return the models for `task`, or for all tasks, with starter models first."""
        task_id = task and self.task(task).id
        return tuple(
            model for model in models.list_models(self._store) if task_id in (None, model.task.id)
        )

    @detect_corruption
    def model(self, name: str | None = None, *, task: str = SENTIMENT) -> Model:
        """Return the model `name`, or the active model for `task` if `name` is None."""
        return models.get_model(self._store, self.task(task), name)

    @detect_corruption
    def count_label_changes(
        self, name: str | None = None, *, task: str = SENTIMENT
    ) -> LabelChanges | None:
        """Count the labels changed since the model `name`, or the active model, was trained.

        Return None if there are none, or if it was not trained on this project's own labels.
        """
        if name is None:
            return label_changes.count_label_changes_in_use(self._store, self.task(task))
        model = self.model(name, task=task)
        return label_changes.count_label_changes(
            self._store, self.task(model.task.name), model.name
        )

    @detect_corruption
    def use_model(self, name: str) -> Model:
        """Activate the model `name`, so that tables, charts and exports show its predictions."""
        return models.set_active_model(self._project_store, self.model(name))

    @detect_corruption
    def delete_model(self, name: str) -> None:
        """Delete the model `name` and its predictions."""
        models.delete_model(self._back_up_and_get_store("deleting a model"), self.model(name))

    @detect_corruption
    def export_model(self, name: str, path: StrPath) -> Path:
        """Export the model `name` to a single file at `path`, and return the absolute path."""
        from tsa_desktop.modeling.registry import export_model

        return export_model(self._store, self.model(name), Path(path).absolute())

    @detect_corruption
    def import_model(self, path: StrPath, *, name: str | None = None) -> Model:
        """Import the exported model at `path`, optionally under a new `name`."""
        from tsa_desktop.modeling.registry import import_model

        return import_model(self._project_store, Path(path), name)

    @detect_corruption
    def learning_curve(
        self,
        task: str = SENTIMENT,
        *,
        method: str = DEFAULT_METHOD,
        gold: str | None = None,
        seed: int = 0,
        progress: Progress = NULL_PROGRESS,
    ) -> LearningCurve:
        """Compute macro F1 by training set size, to show whether more labels would help.

        Labels come from the gold set `gold`, or else the current settled labels. Nothing is stored.
        """
        from tsa_desktop.modeling.label_review import compute_learning_curve
        from tsa_desktop.modeling.training_data import load_training_data

        training_data = load_training_data(
            self._project_store, self.task(task), gold, None, progress
        )
        return compute_learning_curve(training_data.project_dataset, method, seed, progress)

    @detect_corruption
    def second_look(
        self,
        task: str = SENTIMENT,
        *,
        method: str = DEFAULT_METHOD,
        gold: str | None = None,
        seed: int = 0,
        progress: Progress = NULL_PROGRESS,
    ) -> tuple[SuspectedLabelError, ...]:
        """Return the labels that out-of-fold predictions contradict with high confidence.

        Labels come from the gold set `gold`, or else the current settled labels. Nothing is stored.
        """
        from tsa_desktop.modeling.label_review import find_label_errors
        from tsa_desktop.modeling.training_data import load_training_data

        training_data = load_training_data(
            self._project_store, self.task(task), gold, None, progress
        )
        return find_label_errors(self._store, training_data.project_dataset, method, seed, progress)

    @detect_corruption
    def compare_machine_labels(self, task: str = SENTIMENT) -> tuple[MachineLabelEvaluation, ...]:
        """Evaluate each source of machine labels against the current settled labels for `task`."""
        from tsa_desktop.modeling.evaluation import evaluate_machine_labels

        return evaluate_machine_labels(self._project_store, self.task(task))

    @detect_corruption
    def predict(
        self, task: str = SENTIMENT, *, model: str | None = None, progress: Progress = NULL_PROGRESS
    ) -> PredictionSummary:
        """Predict `task` for every tweet that has no prediction from the active model.

        If `model` is given, it becomes the active model. A cancelled run resumes where it stopped.
        """
        from tsa_desktop.modeling.prediction import predict_tweets

        summary = predict_tweets(self._project_store, self.model(model, task=task), progress)
        return replace(summary, label_changes=self.count_label_changes(task=summary.task))

    @detect_corruption
    def estimate_prediction(
        self, task: str = SENTIMENT, *, model: str | None = None, progress: Progress = NULL_PROGRESS
    ) -> PredictionEstimate:
        """Estimate the duration of `predict` by timing a sample of the tweets."""
        from tsa_desktop.modeling.prediction import estimate_prediction_time

        return estimate_prediction_time(self._project_store, self.model(model, task=task), progress)

    @detect_corruption
    def prediction_status(self, task: str = SENTIMENT) -> PredictionStatus:
        """Return the active model's name and its counts of predicted and missing tweets.

        No model is loaded.
        """
        return models.get_prediction_status(self._store, self.task(task))

    @detect_corruption
    def predictions(self, task: str = SENTIMENT) -> PredictionSummary:
        """Return the prediction status of `task` with the number of tweets per predicted label."""
        summary = models.summarize_predictions(self._store, self.task(task))
        return replace(summary, label_changes=self.count_label_changes(task=task))

    @detect_corruption
    def explain(
        self,
        text: str,
        *,
        task: str = SENTIMENT,
        model: str | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> Explanation:
        """Predict the label of `text`, and return it with the words that influenced it most.

        `model` defaults to the active model for `task`.
        """
        from tsa_desktop.modeling.explanation import explain_prediction
        from tsa_desktop.modeling.registry import load_model

        return explain_prediction(
            load_model(self._project_store, self.model(model, task=task)), text, progress
        )

    @detect_corruption
    def picks(
        self,
        order: str,
        *,
        task: str = SENTIMENT,
        count: int = 200,
        seed: int = 0,
        progress: Progress = NULL_PROGRESS,
    ) -> list[TweetSelection]:
        """Select up to `count` tweets to label next, to pass to `queue`.

        `order` prioritizes "unsure" predictions, "rare" labels or "flagged" claims. Part of the
        selection is random, drawn with `seed`, to allow unbiased evaluation.
        """
        from tsa_desktop.modeling.prediction import select_tweets_to_label

        return select_tweets_to_label(
            self._project_store, self.task(task), order, count, seed, progress
        )


class VeracityMixin(ProjectBase):
    """Fact-checked claims, evidence and the veracity cross table."""

    @detect_corruption
    def import_claims(
        self,
        path: StrPath,
        *,
        text: str | None = None,
        label: str | None = None,
        link: str | None = None,
        mapping: Mapping[str, str] | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> ClaimImportReport:
        """Import fact-checked claims from the table or ClaimReview JSON file at `path`.

        `text`, `label` and `link` name the claim, verdict and URL columns. `mapping` translates
        verdicts to veracity labels.
        """
        from tsa_desktop.io.claims import read_claims

        store, file_name = self._project_store, Path(path).absolute().name
        options = ImportOptions(mapping=mapping, sheet=sheet, encoding=encoding)
        columns = {"claim": text, "verdict": label, "link": link}
        parsed_file = read_claims(Path(path), columns, options, progress)
        added_count = claims.add_claims(store, file_name, parsed_file.claims)
        unmapped_verdicts = Counter(
            claim.verdict for claim in parsed_file.claims if claim.label is None
        )
        return ClaimImportReport(
            file_name,
            added_count,
            len(parsed_file.claims) - added_count,
            tuple(parsed_file.skipped),
            dict(unmapped_verdicts.most_common()),
        )

    @detect_corruption
    def claims(self) -> tuple[CheckedClaim, ...]:
        """Return all fact-checked claims."""
        return claims.list_claims(self._store)

    @detect_corruption
    def claim_files(self) -> dict[str, int]:
        """Return the number of fact-checked claims imported from each file, by file name."""
        return claims.count_claims_by_file(self._store)

    @detect_corruption
    def remove_claims(self, file: str) -> int:
        """Remove the claims imported from the file named `file`, and return the number removed."""
        return claims.delete_claims(self._back_up_and_get_store("removing checked claims"), file)

    @detect_corruption
    def evidence(self, text: str, *, progress: Progress = NULL_PROGRESS) -> Evidence:
        """Return the fact-checked claims most similar to `text`, each with its verdict and link."""
        from tsa_desktop.modeling.fact_checks import find_evidence

        return find_evidence(self._store, text, progress)

    @detect_corruption
    def cross_table(self) -> CrossTable:
        """Count the tweets that have both predictions, by veracity and sentiment."""
        return claims.build_cross_table(self._store, self.task(VERACITY), self.task(SENTIMENT))
