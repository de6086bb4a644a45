"""Checks of the main workflow through `tsa`, on the model-written sample.

Each check depends on the state that the previous ones leave.
"""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks.environment import Sandbox, read_csv_rows

SAMPLE_ROWS = read_csv_rows(Path(__file__).parents[2] / "resources" / "sample" / "tweets.csv")
LABELS = ("very negative", "negative", "neutral", "positive", "very positive")
PROJECT = "Étude n° 1.tsa"
PACKET = "à envoyer/Annotator é.tsapack"
# The expected scores of the first two texts are from the VADER and TextBlob documentation.
UNLABELLED_TEXTS = {
    "vader": "VADER is smart, handsome, and funny.",
    "textblob": "Textblob is amazingly simple to use. What great fun!",
    "happy": "I love this class so much, best teacher ever 😍",
    "angry": "I hate these awful lectures, worst term of my life 😡",
    "french": "Je déteste les cours en ligne, c’est vraiment épuisant pour les élèves",
}
TEXTS = {row["id"]: row["text"] for row in SAMPLE_ROWS} | UNLABELLED_TEXTS
_FEW_TREES_OPTION = ("--trees", 5)
_TREE_METHODS = {"forest", "adaboost", "boosting", "xgboost", "stack", "word2vec"}
NEURAL_METHOD_PATTERN = re.compile(r"lstm|cnn|gru|finetune")


def check_import(sandbox: Sandbox) -> None:
    """Check that tweets and votes are imported from a UTF-16 CSV file."""
    labels = {row["id"]: row["sentiment"] for row in SAMPLE_ROWS}
    with (sandbox.documents_directory / "données.csv").open(
        "w", encoding="utf-16", newline=""
    ) as file:
        rows = [(tweet_id, text, labels.get(tweet_id, "")) for tweet_id, text in TEXTS.items()]
        csv.writer(file).writerows([("id", "text", "model"), *rows])
    sandbox.run_tsa("import", PROJECT, "données.csv", "--label", "model")
    status = sandbox.run_tsa("status", PROJECT)
    assert (status["tweets"], status["votes"]) == (len(TEXTS), len(SAMPLE_ROWS))


def check_packet_round_trip(sandbox: Sandbox) -> None:
    """Check that a vote in a packet is merged back into the project."""
    tweet_options = [
        argument for tweet_id in UNLABELLED_TEXTS for argument in ("--tweet", tweet_id)
    ]
    plan_options = ("--annotators", "Annotator é,Annotator 2", "--votes", 2, "--out", "à envoyer")
    sandbox.run_tsa("packets", PROJECT, *plan_options, *tweet_options, "--excel")
    sandbox.run_tsa("vote", "à envoyer/Annotator 2.tsapack", "happy", "very positive")
    merge_result = sandbox.run_tsa("merge", PROJECT, "à envoyer")
    assert merge_result["votes"] == {"before": len(SAMPLE_ROWS), "after": len(SAMPLE_ROWS) + 1}
    sandbox.run_tsa("agreement", PROJECT)


def check_lexicon_scores(sandbox: Sandbox) -> None:
    """Check the VADER and TextBlob scores against their documented values."""
    sandbox.run_tsa("score", PROJECT)
    rows = {row["id"]: row for row in sandbox.export_rows(PROJECT)}
    assert round(float(rows["vader"]["vader"]), 4) == 0.8316
    assert round(float(rows["textblob"]["textblob"]), 2) == 0.39
    sandbox.run_tsa("clean", PROJECT, "--clean", "forms=both")


def check_sentiment_starters(sandbox: Sandbox) -> None:
    """Check that both sentiment starters classify clearly positive and negative tweets."""
    for model in ("starter-quick", "starter"):
        sandbox.run_tsa("predict", PROJECT, "--model", model)
        predictions = {
            row["id"]: row["sentiment_predicted"] for row in sandbox.export_rows(PROJECT)
        }
        assert predictions["happy"] in LABELS[3:] and predictions["angry"] in LABELS[:2], (
            model,
            predictions,
        )


def check_veracity_starter(sandbox: Sandbox) -> None:
    """Check that the veracity starter gives no verdict on tweets without a claim."""
    sandbox.run_tsa("predict", PROJECT, "--task", "veracity")
    predictions = {row["id"]: row["veracity_predicted"] for row in sandbox.export_rows(PROJECT)}
    assert {predictions["happy"], predictions["angry"]} <= {"no claim", "unsure"}, predictions
    assert predictions["french"] == "not english"


def check_training_and_prediction(sandbox: Sandbox) -> None:
    """Check that the default method trains and predicts, and leaves the gold labels intact."""
    assert 0 < sandbox.run_tsa("train", PROJECT)["macro_f1"] <= 1
    sandbox.run_tsa("predict", PROJECT)
    rows = [row for row in sandbox.export_rows(PROJECT) if row["id"] not in UNLABELLED_TEXTS]
    assert {row["sentiment_predicted"] for row in rows} <= set(LABELS)
    assert [row["sentiment_gold"] for row in rows] == [row["sentiment"] for row in SAMPLE_ROWS]


def list_non_default_methods(sandbox: Sandbox) -> list[str]:
    """Return the methods that `tsa train --help` lists, except for the default."""
    usage = sandbox.run_command(sandbox.bin_directory / "tsa", "train", "--help")
    match = re.search(r"--method \[(.+?)\].*?default: ([\w-]+)", usage, re.DOTALL)
    assert match, usage
    return [method for method in match[1].split("|") if method != match[2]]


def check_classical_methods(sandbox: Sandbox) -> str:
    """Check that every classical method trains, in case the build lacks a library or its data."""
    methods = [
        method
        for method in list_non_default_methods(sandbox)
        if not NEURAL_METHOD_PATTERN.search(method)
    ]

    def train_method(method: str) -> float:
        sandbox.run_tsa("copy", PROJECT, f"{method}.tsa")
        tree_options = _FEW_TREES_OPTION if method in _TREE_METHODS else ()
        options = ("--method", method, *tree_options)
        return float(sandbox.run_tsa("train", f"{method}.tsa", *options)["macro_f1"])

    with ThreadPoolExecutor(2) as pool:
        assert all(0 < macro_f1 <= 1 for macro_f1 in pool.map(train_method, methods))
    return ", ".join(methods)


def check_comparison_charts(sandbox: Sandbox) -> None:
    """Check that a comparison is exported in every image format."""
    sandbox.run_tsa("compare", PROJECT, "--method", "naive-bayes", "--folds", 2)
    for extension, signature in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        sandbox.run_tsa("compare-export", PROJECT, f"schéma.{extension}")
        assert (
            (sandbox.documents_directory / f"schéma.{extension}").read_bytes().startswith(signature)
        )


def check_topics_and_reports(sandbox: Sandbox) -> None:
    """Check topics and reports, which need gensim, lemma data, wordcloud and the bundled fonts."""
    topics = sandbox.run_tsa("topics", PROJECT, "--counts", "3,4")["topics"]
    assert len(topics) in (3, 4) and sum(topic["tweets"] for topic in topics) > len(SAMPLE_ROWS) / 2
    sandbox.run_tsa("topic-name", PROJECT, 1, "Écoles", "--theme", "Thème")
    sandbox.run_tsa("report", PROJECT, "résumé.html")
    html = (sandbox.documents_directory / "résumé.html").read_text("utf-8")
    assert all(expected in html for expected in ("Écoles", "Words by topic", "data:image/png")), (
        html[:500]
    )
    sandbox.run_tsa("report", PROJECT, "résumé.pdf")
    assert (sandbox.documents_directory / "résumé.pdf").read_bytes().startswith(b"%PDF")


def check_export_round_trip(sandbox: Sandbox) -> None:
    """Check that the texts survive export and import in every format."""
    for extension in ("xlsx", "jsonl", "parquet"):
        sandbox.run_tsa("export", PROJECT, f"résultat.{extension}")
        sandbox.run_tsa("import", f"{extension}.tsa", f"résultat.{extension}")
        # CSV export prefixes an apostrophe, so that "@user" is not read as a formula.
        rows = sandbox.export_rows(f"{extension}.tsa")
        assert {row["id"]: row["text"].removeprefix("'") for row in rows} == TEXTS, extension


def check_non_unicode_console(sandbox: Sandbox) -> None:
    """Check that a tweet with an emoji is printed on a console without Unicode support."""
    original_environment = sandbox.environment
    # The executable ignores PYTHONIOENCODING. The POSIX locale is the closest setting it honours.
    sandbox.environment = original_environment | {"LC_ALL": "POSIX", "PYTHONIOENCODING": "cp1252"}
    try:
        output = sandbox.run_command(
            sandbox.bin_directory / "tsa", "tweets", PROJECT, "--tweet", "happy"
        )
    finally:
        sandbox.environment = original_environment
    assert "I love this class" in output


WORKFLOW_CHECKS = (
    check_import,
    check_packet_round_trip,
    check_lexicon_scores,
    check_sentiment_starters,
    check_veracity_starter,
    check_training_and_prediction,
    check_export_round_trip,
    check_non_unicode_console,
)
