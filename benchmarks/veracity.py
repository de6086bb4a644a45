"""Benchmark veracity models: accuracy, abstention rate and false positives."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score

from benchmarks.harness import BenchmarkConfig, Measurement, run_tsa
from models.recipe import veracity as recipe
from tsa_desktop import Project
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.models import VERACITY_STARTER
from tsa_desktop.domain.veracity import MISINFORMATION_LABELS, NO_CLAIM, TRUE
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.arrays import IntArray
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.splits import make_stratified_folds
from tsa_desktop.ml.veracity.starter import VERACITY_STARTER_TASK
from tsa_desktop.text.duplicates import compute_duplicate_key

# None of these corpora was used for fitting.
OUT_OF_DOMAIN_CORPORA = {
    "corpora/elearning.csv.gz": "text",
    "sentiment/vader-tweets.csv": "text",
    "sentiment/tweeteval-test.csv": "text",
}
# The first was not used for fitting. Another file from the second data set was.
IN_DOMAIN_CORPORA = {
    "corpora/corona-nlp.zip": "OriginalTweet",
    "corpora/covidsenti-c.csv": "tweet",
}
SAMPLE_SIZE = 1000
_NEAR_DUPLICATE_SIMILARITY = 0.8
_TRAINED_MODEL = "trained"


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Yield the measurements of every experiment. A quick run skips cross-validation."""
    yield from measure_constraint(config)
    yield from measure_false_positives(config)
    if not config.quick:
        yield from measure_koirala(config, "auto", group_duplicates)
        yield from measure_koirala(config, "tfidf", group_duplicates)
        yield from measure_koirala(config, "tfidf", group_near_duplicates)
        yield from measure_koirala(config, "tfidf", group_duplicates, balancing="none")
        yield from measure_held_out_sources(config)


def measure_constraint(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Evaluate the starter and two newly trained models on the Constraint test set."""
    project_path = config.work_directory / "constraint.tsa"
    directory = config.data_directory / "veracity"
    task_options = ("--task", "veracity")
    run_tsa(
        "import",
        project_path,
        directory / "constraint-train.csv",
        "--label",
        "label",
        *task_options,
    )
    run_tsa("train", project_path, "--name", _TRAINED_MODEL, *task_options)
    run_tsa("train", project_path, "--name", "refitted", "--refit", *task_options)
    trained, refitted, starter = (
        run_tsa("evaluate", project_path, directory / "constraint-test.csv", "--model", model)
        for model in (_TRAINED_MODEL, "refitted", VERACITY_STARTER)
    )
    for name, evaluation, min_f1, min_answered, min_accuracy in (
        ("Trained on Constraint", trained, 0.97, None, None),
        ("The same with --refit", refitted, 0.97, None, None),
        ("Starter", starter, None, 0.6, 0.97),
    ):
        answering = evaluation["answering"]
        yield Measurement(
            f"{name}, test set: weighted F1", evaluation["weighted_f1"], "", min_value=min_f1
        )
        yield Measurement(
            f"{name}: answered", answering["answered_share"], "share", min_value=min_answered
        )
        yield Measurement(
            f"{name}: accuracy when answered",
            answering["right_share"],
            "share",
            min_value=min_accuracy,
        )
        yield Measurement(f'{name}: "no claim" among the answers', answering["no_claim"], "posts")
        yield Measurement(
            f"{name}: true posts predicted false", answering["wrongly_accused"], "posts"
        )


def measure_false_positives(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure how often ordinary tweets are predicted to be false.

    This uses rows after those that the recipe reads, and the model that `measure_constraint`
    trained.
    """
    with Project.open(config.work_directory / "constraint.tsa") as training_project:
        model_path = training_project.export_model(
            _TRAINED_MODEL, config.work_directory / "trained.tsamodel"
        )
    for index, (name, column) in enumerate((OUT_OF_DOMAIN_CORPORA | IN_DOMAIN_CORPORA).items()):
        tweets = recipe.sample_background_tweets(
            config.data_directory / name, column, recipe.BACKGROUND_SAMPLE_SIZE + SAMPLE_SIZE
        )
        pd.DataFrame({"text": tweets[-SAMPLE_SIZE:]}).to_csv(
            config.work_directory / "background.csv", index=False
        )
        with Project.create(config.work_directory / f"background-{index}.tsa") as project:
            project.import_files(config.work_directory / "background.csv")
            project.import_model(model_path)
            for model_name in (VERACITY_STARTER, _TRAINED_MODEL):
                summary = project.predict("veracity", model=model_name)
                yield Measurement(
                    f"{name.partition('/')[2]}, {model_name}: predicted false",
                    sum(summary.labels[label] for label in MISINFORMATION_LABELS)
                    / summary.predicted,
                    "share",
                    max_value=0.01 if name in OUT_OF_DOMAIN_CORPORA else None,
                )
                for label in (TRUE, NO_CLAIM):
                    yield Measurement(
                        f"  predicted {label}", summary.labels[label] / summary.predicted, "share"
                    )


def measure_koirala(
    config: BenchmarkConfig,
    method: str,
    compute_groups: Callable[[Sequence[str]], IntArray],
    **overrides: str,
) -> Iterator[Measurement]:
    """Cross-validate `method` on whole articles in five folds, without abstention.

    Articles with the same key from `compute_groups` stay in one fold.
    """
    table = pd.read_excel(config.data_directory / "veracity/koirala.xlsx", engine="calamine")
    label_names = table["subcategory"].replace({"false news": "false"})
    texts = table["text"].tolist()
    dataset = Dataset(
        VERACITY_STARTER_TASK,
        texts,
        label_names.map(VERACITY_STARTER_TASK.label_names.index).to_numpy(),
        compute_groups(texts),
    )
    module = load_method_module(method)
    settings = build_settings(method, overrides)
    predicted_labels = np.zeros_like(dataset.labels)
    for fold in make_stratified_folds(dataset.labels, dataset.duplicate_keys, 5, 0):
        fit_result = module.fit(dataset.select_rows(~fold), settings, 0, NULL_PROGRESS)
        predictor = module.load_predictor(fit_result.weights, VERACITY_STARTER_TASK, settings)
        predicted_labels[fold] = predictor.predict(dataset.select_rows(fold).texts).labels
    accuracy = accuracy_score(dataset.labels, predicted_labels)
    method_title = " ".join([method, *overrides.values()])
    grouping = compute_groups.__name__.removeprefix("group_").replace("_", "-")
    name = f"Koirala, {method_title}, {grouping} grouped"
    yield Measurement(f"{name}: accuracy", accuracy, "", min_value=0.79)
    macro_f1 = f1_score(dataset.labels, predicted_labels, average="macro")
    yield Measurement(f"{name}: macro F1", macro_f1, "", min_value=0.65)
    is_correct_binary = (dataset.labels == recipe.TRUE) == (predicted_labels == recipe.TRUE)
    yield Measurement(f"{name}: accuracy, true or not", is_correct_binary.mean(), "")


def group_duplicates(texts: Sequence[str]) -> IntArray:
    """Return the duplicate key of each text."""
    return np.array([compute_duplicate_key(text) for text in texts])


def group_near_duplicates(texts: Sequence[str]) -> IntArray:
    """Return a group ID for each text, shared by articles that have most words in common."""
    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    return connected_components(tfidf @ tfidf.T > _NEAR_DUPLICATE_SIMILARITY)[1].astype(np.int64)


def measure_held_out_sources(config: BenchmarkConfig) -> Iterator[Measurement]:
    """Measure the verdicts on each source when it is left out of training."""
    for source, rates in recipe.cross_validate_sources(config.data_directory).iter_nested_rates():
        yield Measurement(
            f"Without {source}: wrong verdicts", rates["wrong"], "share", max_value=0.1
        )
        yield Measurement(f"Without {source}: all verdicts", rates["verdicts"], "share")
