"""Training, editing, importing and exporting domain lexicons."""

import csv
import random

import pytest

from tests.lexicons.synthetic_gold import create_gold_set, generate_keyword_rows
from tsa_desktop import Cancelled, Progress, TsaError


@pytest.fixture
def lexicon_project(project):
    create_gold_set(project, generate_keyword_rows())
    project.learn_lexicon("own", weighting="svm")
    return project


def get_term_polarities(project, name):
    return {entry.term: entry.polarity for entry in project.lexicon_terms(name, count=10**6).terms}


def import_lexicon_text(project, text, name="list.csv"):
    path = project.path.with_name(name)
    path.write_text(text, encoding="utf-8")
    return project.import_lexicon(path)


@pytest.mark.parametrize("weighting", ["svm", "chi-squared", "pca", "mean"])
def test_weighting_ranks_label_keywords_first(project, weighting):
    create_gold_set(project, generate_keyword_rows())
    lexicon = project.learn_lexicon(weighting=weighting, size=3)
    # 30 tweets with the value 0.5, and a neutral pseudo-count of 5.
    expected_polarity = pytest.approx(15 / 35, abs=1e-4)
    polarities = get_term_polarities(project, weighting)
    assert (polarities["zindle"], -polarities["glorp"], polarities["table"]) == (
        expected_polarity,
        expected_polarity,
        0,
    )
    assert (lexicon.size, lexicon.evaluation.macro_f1, lexicon.curve[0].terms) == (3, 1, 3)
    assert project.score_text("such zindle")[-1].reading == "positive"


def test_size_curve_stays_at_chance_on_shuffled_labels_with_duplicates(project):
    texts, labels = map(list, zip(*generate_keyword_rows(rows_per_label=100), strict=True))
    random.Random(1).shuffle(labels)
    rows = [
        (f"{text} only{index}a only{index}b", labels[index]) for index, text in enumerate(texts)
    ]
    create_gold_set(project, [*rows, *((text.upper(), label) for text, label in rows)])
    lexicon = project.learn_lexicon(weighting="chi-squared")
    assert max(lexicon.evaluation.macro_f1, *(point.macro_f1 for point in lexicon.curve)) < 0.43


def test_lexicon_evaluation_excludes_training_tweets(lexicon_project):
    assert len(lexicon_project.lexicon_agreement().lexicons) == 3
    create_gold_set(lexicon_project, generate_keyword_rows(rows_per_label=12, seed=1), "later")
    result = lexicon_project.lexicon_agreement().lexicons[3]
    assert (result.lexicon, result.standard.tweets) == ("own", 36)


def test_imported_lexicon_is_excluded_or_flagged_for_possible_leakage(lexicon_project, tmp_path):
    lexicon_project.export_lexicon("own", path := tmp_path / "own.csv")
    lexicon_project.import_lexicon(path, "back")
    assert len(lexicon_project.lexicon_agreement().lexicons) == 3
    for name in ("own", "back"):
        lexicon_project.delete_lexicon(name)
    lexicon_project.import_lexicon(path, "foreign")
    assert '"foreign" was trained in another project' in " ".join(
        lexicon_project.lexicon_agreement().notes
    )


def test_terms_can_be_searched_and_edited(lexicon_project):
    assert lexicon_project.lexicon_terms("own", "ZINDLE").terms[0].term == "zindle"
    lexicon = lexicon_project.edit_lexicon(
        "own", {"Zoom  Fatigue!": -0.9, "zindle": -1, "glorp": None}
    )
    polarities = get_term_polarities(lexicon_project, "own")
    assert (polarities["zoom fatigue"], polarities["zindle"], "glorp" in polarities) == (
        -0.9,
        -1,
        False,
    )
    assert lexicon_project.score_text("ZOOM fatigue and zindle")[-1].score == -0.95
    assert "before 3 edits" in lexicon.evaluation_text


@pytest.mark.parametrize("change", [{"the": 1}, {"one two three": 1}, {"x": 2}, {"absent": None}])
def test_invalid_edit_leaves_lexicon_unchanged(lexicon_project, change):
    original_polarities = get_term_polarities(lexicon_project, "own")
    with pytest.raises(TsaError):
        lexicon_project.edit_lexicon("own", {"zindle": 0, **change})
    assert get_term_polarities(lexicon_project, "own") == original_polarities


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_lexicon_export_round_trips(lexicon_project, tmp_path, suffix):
    original = lexicon_project.edit_lexicon("own", {"=)": 0.5, "null": 0.1, "name": 0.2, "😂": 0.3})
    lexicon_project.export_lexicon("own", tmp_path / f"own.{suffix}")
    imported_lexicon = lexicon_project.import_lexicon(tmp_path / f"own.{suffix}")
    assert (imported_lexicon.name, imported_lexicon.cleaning, imported_lexicon.cut_points) == (
        "own-2",
        original.cleaning,
        original.cut_points,
    )
    assert lexicon_project.lexicon_terms("own-2", count=999) == lexicon_project.lexicon_terms(
        "own", count=999
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("afinn.txt", "Great\t4\nnot good\t-2\n"),
        ("list.csv", "Polarity;Word\n1;great\n-0,5;not good\n"),
        ("list.csv", "My list\n\nterm,sentiment\ngreat,very positive\nnot good,negative\n"),
    ],
)
def test_third_party_lexicon_is_normalized_and_scaled(project, name, text):
    assert get_term_polarities(project, import_lexicon_text(project, text, name).name) == {
        "great": 1,
        "not good": -0.5,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("term,polarity\ngood,1\nbad,awful\n", "line 3"),
        ("term,polarity\ngood,nan\n", "line 2"),
        ("term,polarity\n", "no terms"),
        ("", "empty"),
        ("term,polarity,settings\ngood,1,{}\n", "settings are damaged"),
    ],
)
def test_import_rejects_invalid_lexicon_file(project, text, message):
    with pytest.raises(TsaError, match=message):
        import_lexicon_text(project, text)
    assert project.lexicons() == ()


def test_apply_lexicon_scores_every_tweet(lexicon_project, tmp_path):
    summary = lexicon_project.apply_lexicon("own", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["reading"] for row in rows if "glorp" in row["text"]} == {"negative"}
    assert (len(rows), summary) == (90, lexicon_project.apply_lexicon("own"))


def test_training_stores_nothing_on_duplicate_name_or_cancellation(lexicon_project):
    for name in ("own", "VADER"):
        with pytest.raises(TsaError, match="already"):
            lexicon_project.learn_lexicon(name)
    poll_counter = iter(range(10**6))
    with pytest.raises(Cancelled):
        lexicon_project.learn_lexicon(progress=Progress(cancelled=lambda: next(poll_counter) > 100))
    lexicon_project.delete_lexicon("own")
    assert lexicon_project.lexicons() == ()
