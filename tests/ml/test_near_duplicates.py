"""Tests that near duplicates stay on one side of every split, and count as training data."""

import csv
import random
import string
from collections import Counter
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.generate import MODEL_FILENAME, PROJECT_FILENAME, get_archive_path
from tests.helpers.annotators import execute_sql
from tests.helpers.projects import add_tweets
from tests.helpers.synthetic_tweets import build_dataset, import_labelled_pairs, write_labelled_csv
from tsa_desktop import Project, Split, TsaError
from tsa_desktop.analysis.corrected_shares import FOLD_COUNT, _assign_folds
from tsa_desktop.ml.dataset import ProjectDataset
from tsa_desktop.ml.splits import make_stratified_folds, sample_stratified, select_test_rows
from tsa_desktop.project.explore import _build_query
from tsa_desktop.text.near_duplicates import NearDuplicateIndex, match_fingerprints


def make_texts(count, seed=0, word_count=16):
    rng = random.Random(seed)
    words = ["".join(rng.choices(string.ascii_lowercase, k=5)) for _ in range(3000)]
    return [" ".join(rng.sample(words, word_count)) for _ in range(count)]


def replace_word(text, index, *replacement):
    words = text.split()
    index %= len(words)
    return " ".join([*words[:index], *replacement, *words[index + 1 :]])


VARIANTS = {
    "mention": lambda text: f"@user {text}",
    "via": lambda text: f"{text} via @x",
    "truncated retweet": lambda text: f"RT @user: {text[:62]}…",
    "truncated with a link": lambda text: f"{text[:62]}... https://t.co/abc",
    "hashtags": lambda text: f"#news {text} #one #two",
    "commented retweet": lambda text: f"So very true, I must say RT @user: {text}",
    "changed word": lambda text: replace_word(text, 5, "changed"),
    "punctuation": lambda text: f"“{text.replace(' ', ', ', 1)}”!! 🎉",
}


def make_randomly_labelled_variants(count=100):
    """Return each of `count` texts in four forms, all with one random label."""
    rng, pairs = random.Random(1), []
    for text in make_texts(count):
        label = rng.choice(["positive", "negative"])
        forms = (VARIANTS[name](text) for name in ("mention", "via", "truncated retweet"))
        pairs += [(form, label) for form in (text, *forms)]
    return pairs


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_matches_its_original_in_both_directions(name):
    originals = make_texts(30)
    variants = [VARIANTS[name](text) for text in originals]
    groups = NearDuplicateIndex(originals + variants).groups
    assert groups[:30].tolist() == groups[30:].tolist()
    assert len(set(groups)) == 30
    assert NearDuplicateIndex(originals).find_duplicate_rows(variants).tolist() == list(range(30))
    assert NearDuplicateIndex(variants).find_duplicate_rows(originals).tolist() == list(range(30))


@given(st.integers(7, 50), st.integers(0, 49), st.sampled_from(["replace", "delete", "insert"]))
def test_any_single_word_edit_matches(length, index, operation):
    (text,) = make_texts(1, word_count=length)
    word = text.split()[index % length]
    replacement = {"replace": ["new"], "delete": [], "insert": ["new", word]}[operation]
    edited = replace_word(text, index, *replacement)
    assert NearDuplicateIndex([text]).find_duplicate_rows([edited]) == [0]
    assert NearDuplicateIndex([edited]).find_duplicate_rows([text]) == [0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I love this", "I hate this"),
        ("https://t.co/aaa", "https://t.co/bbb"),
        ("@user https://t.co/aaa", "@user https://t.co/bbb"),
        ("#happy", "#sad"),
        ("😀", "😡"),
        ("I do not know why it rains all day", "I do not know what the exam is about"),
    ],
)
def test_different_texts_do_not_match(first, second):
    assert NearDuplicateIndex([first]).find_duplicate_rows([second]) == [-1]


@given(st.lists(st.text(), max_size=5))
def test_every_text_matches_itself(texts):
    assert (match_fingerprints(texts, NearDuplicateIndex(texts).fingerprints) >= 0).all()


def test_frequent_template_does_not_form_one_group():
    texts = [f"Lesson {number} of the course is online now" for number in range(50)]
    groups = NearDuplicateIndex([*texts, f"@user {texts[0]}"]).groups
    assert len(set(groups)) == 50
    assert groups[0] == groups[50]


def test_groups_do_not_chain_in_real_corpus(data_directory):
    with (data_directory / "sentiment" / "semeval5-train.csv").open(encoding="utf-8") as file:
        texts = sorted({row["text"] for row in csv.DictReader(file)})
    sizes = np.bincount(NearDuplicateIndex(texts).groups)
    assert 1 < sizes.max() < len(texts) / 100
    assert len(sizes) > 0.9 * len(texts)


@pytest.mark.parametrize("seed", range(3))
def test_splits_keep_variants_together(seed):
    from tsa_desktop.ml.neural.trainer import select_validation_rows

    dataset = build_dataset(make_randomly_labelled_variants()).group_near_duplicates()
    project_dataset = ProjectDataset(dataset, np.arange(400), [None] * 400, np.zeros(400, bool))
    masks = [
        select_test_rows(project_dataset, seed),
        select_validation_rows(dataset, seed),
        sample_stratified(dataset.labels, dataset.groups, 0.5, seed),
        *make_stratified_folds(dataset.labels, dataset.groups, 5, seed),
    ]
    for mask in masks:
        assert set(mask.reshape(100, 4).sum(axis=1)) == {0, 4}


@pytest.mark.parametrize("method", ["tfidf", "naive-bayes"])
def test_randomly_labelled_variants_score_near_chance(project, method):
    import_labelled_pairs(project, make_randomly_labelled_variants())
    model = project.train(method=method)
    assert model.evaluation.tweets == 80
    assert model.evaluation.accuracy < 0.75


def test_comparison_lexicon_and_export_keep_near_duplicates_together(project, tmp_path):
    import_labelled_pairs(project, make_randomly_labelled_variants())
    project.freeze("gold")
    results = project.compare(["tfidf"], gold="gold", split=Split(folds=3)).standings
    assert max(result.figures["accuracy"].value for result in results) < 0.7
    assert project.learn_lexicon(gold="gold").evaluation.accuracy < 0.7
    project.export_gold(tmp_path / "gold.csv", "gold")
    with (tmp_path / "gold.csv").open(encoding="utf-8-sig") as file:
        test_ids = [int(row["id"]) for row in csv.DictReader(file) if row["split"] == "test"]
    assert list(Counter((tweet_id - 1) // 4 for tweet_id in test_ids).values()) == [4] * 20


def write_test_file(directory, seen_texts):
    """Write a labelled file with `seen_texts` and 20 unseen texts, and return its path."""
    texts = [*seen_texts, *make_texts(20, seed=9)]
    return write_labelled_csv(
        directory, zip(texts, ["positive", "negative"] * len(texts), strict=False)
    )


def test_evaluation_excludes_near_duplicates_before_and_after_export(project, tmp_path):
    texts = make_texts(40)
    import_labelled_pairs(project, list(zip(texts, ["positive", "negative"] * 20, strict=True)))
    project.train(method="tfidf", name="words", refit=True)
    path = write_test_file(
        tmp_path, [make_variant(text) for make_variant in VARIANTS.values() for text in texts]
    )
    evaluation = project.evaluate(path)
    assert (evaluation.tweets, evaluation.left_out) == (20, 40 * len(VARIANTS))
    project.export_model("words", tmp_path / "words.tsamodel")
    with Project.create(tmp_path / "other.tsa") as other_project:
        other_project.import_model(tmp_path / "words.tsamodel")
        assert other_project.evaluate(path, model="words").tweets == 20
    comparison = project.compare(["tfidf"], split=Split("file", file=str(path)))
    assert f"Left out {40 * len(VARIANTS)} copies of training tweets." in comparison.remarks


def test_model_from_earlier_release_detects_near_duplicates(project, tmp_path):
    with ZipFile(get_archive_path("0010_blocks")) as archive:
        archive.extractall(directory := tmp_path / "stored")
    rows = execute_sql(
        directory / PROJECT_FILENAME, "SELECT text FROM tweets WHERE id GLOB 's*' ORDER BY pk"
    )
    texts = [text for (text,) in rows if len(text.split()) > 12]
    project.import_model(directory / MODEL_FILENAME)

    def count_seen(target_project, make_variant):
        return target_project.evaluate(
            write_test_file(tmp_path, map(make_variant, texts)), model="mood"
        ).left_out

    expected = count_seen(project, str)
    assert expected > len(texts) / 2
    for name in ("mention", "via", "hashtags"):
        assert count_seen(project, VARIANTS[name]) == expected, name
    with Project.open(directory / PROJECT_FILENAME) as original:
        assert count_seen(original, VARIANTS["changed word"]) >= expected


def test_starter_detects_decorated_training_tweets(project, tmp_path, data_directory):
    with (data_directory / "sentiment" / "semeval5-train.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)][:30]
    variants = [VARIANTS[name](text) for name in ("mention", "via", "hashtags") for text in texts]
    assert project.evaluate(write_test_file(tmp_path, variants), model="starter-quick").tweets == 20


def test_cross_prediction_assigns_variant_to_fold_of_original(project):
    texts = make_texts(30)
    add_tweets(project, [*texts, *map(VARIANTS["changed word"], texts)])
    dataset = build_dataset([(text, "positive") for text in texts]).group_near_duplicates()
    fold_indices = _assign_folds(_build_query(project._store), np.arange(1, 61), dataset)
    assert fold_indices.tolist() == (dataset.groups % FOLD_COUNT).tolist() * 2


def test_near_duplicates_count_once_toward_training_minimum(project):
    import_labelled_pairs(project, make_randomly_labelled_variants(5))
    with pytest.raises(TsaError, match="5 different tweets"):
        project.train(method="tfidf")
