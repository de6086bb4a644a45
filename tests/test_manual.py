"""Tests that run the manual's tutorial and Dask example, and test the plain-text API."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.projects import write_csv
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop import TsaError, predict_texts, score_texts
from tsa_desktop.domain.models import STARTERS_BY_TASK

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


def read_code_blocks(page, language):
    """Return the fenced code blocks of `language` in the manual's `page`."""
    return re.findall(
        rf"```{language}\n(.*?)```", (DOCS_DIRECTORY / page).read_text("utf-8"), re.DOTALL
    )


def test_tutorial_commands_produce_report(tsa, data_directory, tmp_path, monkeypatch):
    shutil.copy(data_directory / "corpora" / "vaccination-tweets.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    for line in "".join(read_code_blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines():
        tsa(*shlex.split(line)[1:])
    report = (tmp_path / "report.html").read_text("utf-8")
    for expected in (
        "8,082",
        "2020-12-12 to 2021-04-21",
        "Sentiment by week",
        "Themes by week",
        "Moderna",
    ):
        assert expected in report
    assert not re.search(r"(?<!\w)@(?!user|media)\w", report)


def test_predict_texts_matches_project_predictions(project, tmp_path):
    labelled_texts = generate_labelled_pairs(negative=15, positive=15)
    import_labelled_pairs(
        project, [*labelled_texts, ("Je déteste les cours en ligne, c’est vraiment épuisant", "")]
    )
    model_path = project.export_model(
        project.train(method="naive-bayes").name, tmp_path / "m.tsamodel"
    )
    for model in (model_path, "starter-quick"):
        project.predict(model=model if isinstance(model, str) else None)
        rows = project.tweets().rows
        predictions = predict_texts([None, *(row.tweet.text for row in rows), " "], model)
        expected = [
            (row.outcomes["sentiment"].predicted, row.outcomes["sentiment"].confidence)
            for row in rows
        ]
        assert [(prediction.label, prediction.confidence) for prediction in predictions] == [
            (None, None),
            *expected,
            (None, None),
        ]
    assert predictions[-2].label == "not english"
    with pytest.raises(TsaError, match="list of texts"):
        predict_texts("one text")
    with pytest.raises(TsaError, match="neither a model file"):
        predict_texts(["text"], tmp_path / "gone.tsamodel")


def test_predict_texts_allows_built_in_task_without_starter(monkeypatch):
    monkeypatch.delitem(STARTERS_BY_TASK, "veracity")
    with pytest.raises(TsaError, match=r"one of: starter, starter-quick\.$"):
        predict_texts(["text"], "unknown-model")


def test_score_texts_supports_built_in_and_custom_lexicons(tmp_path):
    # The first two scores are from the documentation of VADER and of TextBlob.
    assert score_texts(["VADER is smart, handsome, and funny.", float("nan")]) == [0.8316, None]
    text = "Textblob is amazingly simple to use. What great fun!"
    assert score_texts([text], "textblob") == [pytest.approx(0.39, abs=0.005)]
    lexicon_path = write_csv(
        tmp_path / "custom.csv", ["term", "polarity"], [("walnut", 1), ("granite", -1)]
    )
    assert score_texts(["a walnut", "granite!"], lexicon_path) == [1, -1]


def test_dask_example_runs_on_local_cluster(project, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    pandas = pytest.importorskip("pandas")
    import_labelled_pairs(project, generate_labelled_pairs(negative=15, positive=15))
    project.export_model(
        project.train(method="tfidf", lexicons=False).name, tmp_path / "study.tsamodel"
    )
    (tmp_path / "tweets").mkdir()
    for partition, texts in enumerate((["the walnut is great", None], ["the lantern is awful"])):
        frame = pandas.DataFrame(
            {"id": [f"{partition}{index}" for index in range(len(texts))], "text": texts}
        )
        frame.to_parquet(tmp_path / "tweets" / f"{partition}.parquet")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipe.py").write_text(read_code_blocks("command-line.md", "python")[-1], "utf-8")
    subprocess.run([sys.executable, "recipe.py"], check=True, timeout=120)
    predictions = pandas.read_parquet(tmp_path / "predicted").set_index("id")
    assert predictions.loc[["00", "10"], "sentiment"].tolist() == ["positive", "negative"]
    assert predictions.loc["00", "vader"] > 0 > predictions.loc["10", "vader"]
    assert predictions.loc["01", ["sentiment", "vader"]].isna().all()
