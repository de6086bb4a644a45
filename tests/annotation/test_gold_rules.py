"""The rules that aggregate votes into gold labels."""

from collections import Counter
from hashlib import sha256
from statistics import median_high, median_low, multimode

import numpy as np
import pytest

from tests.helpers.projects import add_tweets, cast_votes, read_csv_rows, write_csv
from tsa_desktop import TsaError

RULES = ("majority", "plurality", "median", "dawid-skene")


def freeze_labels(project, rule, task="sentiment"):
    return project.gold_labels(project.freeze(rule=rule, task=task).name)


def test_rules_match_reference_definitions(project, tmp_path):
    label_names = project.task().label_names
    matrix = np.random.default_rng(0).integers(-3, 5, (400, 8))
    annotator_names = list("ABCDEFGH")
    rows = [
        [tweet_id, f"t{tweet_id}", *(label_names[vote] if vote >= 0 else "" for vote in row)]
        for tweet_id, row in enumerate(matrix)
    ]
    project.import_files(
        write_csv(tmp_path / "v.csv", ["id", "text", *annotator_names], rows), label=annotator_names
    )
    project.set_quorum(1)
    votes = {
        str(tweet_id): row[row >= 0].tolist()
        for tweet_id, row in enumerate(matrix)
        if row.max() >= 0
    }
    modes = {tweet_id: multimode(tweet_votes) for tweet_id, tweet_votes in votes.items()}
    assert freeze_labels(project, "plurality") == {
        tweet_id: label_names[tweet_modes[0]]
        for tweet_id, tweet_modes in modes.items()
        if len(tweet_modes) == 1
    }
    assert freeze_labels(project, "majority") == {
        tweet_id: label_names[tweet_modes[0]]
        for tweet_id, tweet_modes in modes.items()
        if 2 * votes[tweet_id].count(tweet_modes[0]) > len(votes[tweet_id])
    }
    assert freeze_labels(project, "median") == {
        tweet_id: label_names[median_low(tweet_votes)]
        for tweet_id, tweet_votes in votes.items()
        if median_low(tweet_votes) == median_high(tweet_votes)
    }


@pytest.mark.parametrize("rule", RULES)
def test_rule_leaves_ties_unlabelled(project, rule):
    add_tweets(project, ["a", "b", "c", "d"])
    cast_votes(project, "1", positive=2)
    cast_votes(project, "2", negative=2)
    cast_votes(project, "3", positive=1, negative=1)
    cast_votes(project, "4", negative=1, positive=1)
    gold_set = project.freeze(rule=rule)
    assert project.gold_labels(gold_set.name) == {"1": "positive", "2": "negative"}
    assert (gold_set.left_out, gold_set.ties) == (2, 2)


@pytest.mark.parametrize("rule", RULES)
def test_rule_prefers_rulings_and_omits_waiting_tweets(project, rule):
    add_tweets(project, ["a", "b", "c", "d"])
    project.set_quorum(3)
    cast_votes(project, "1", positive=3)
    cast_votes(project, "2", positive=1)
    cast_votes(project, "3", neutral=2)
    project.rule("1", "negative")
    project.rule("4", "positive")
    gold_set = project.freeze(rule=rule)
    assert project.gold_labels(gold_set.name) == {"1": "negative", "3": "neutral", "4": "positive"}
    assert (gold_set.ruled, gold_set.waiting, gold_set.ties) == (2, 1, 0)


@pytest.mark.parametrize("rule", RULES)
def test_tie_below_quorum_is_counted_as_tied(project, rule):
    add_tweets(project, ["settled", "tied", "also tied", "one vote"])
    project.set_quorum(3)
    cast_votes(project, "1", positive=3)
    cast_votes(project, "2", positive=1, negative=1)
    cast_votes(project, "3", neutral=1, negative=1)
    cast_votes(project, "4", positive=1)
    (preview,) = (candidate for candidate in project.preview_rules() if candidate.rule == rule)
    assert (preview.left_out, preview.ties) == (3, 2)
    assert list(project.freeze(rule=rule).outcome_counts.values()) == [1, 0, 2, 0, 1, 0]


def test_freeze_error_reports_ties_when_no_tweet_is_settled(project):
    add_tweets(project, ["tied"])
    project.set_quorum(3)
    cast_votes(project, "1", positive=1, negative=1)
    with pytest.raises(TsaError, match="tied on 1 tweet"):
        project.freeze()


def test_preview_rules_reports_differences_without_freezing(project):
    add_tweets(project, ["agreed", "split"])
    cast_votes(project, "1", positive=5)
    cast_votes(project, "2", very_negative=2, negative=1, neutral=1, positive=1)
    previews = {preview.rule: preview.difference for preview in project.preview_rules()}
    assert list(previews) == list(RULES)
    assert previews["majority"].moves == ()
    assert [(change.text, change.after) for change in previews["plurality"].examples] == [
        ("split", "very negative")
    ]
    assert (previews["median"].added, previews["median"].moves[0].after) == (1, "negative")
    assert project.gold_sets() == ()


def test_median_requires_ordered_labels(project):
    assert "median" not in [preview.rule for preview in project.preview_rules("veracity")]
    with pytest.raises(TsaError, match="needs ordered labels"):
        project.freeze(task="veracity", rule="median")


# Expected output of DawidSkene().fit_predict in crowd-kit 1.4.2: the count of each label, and a
# prefix of the SHA-256 of repr(sorted(labels.items())). benchmarks/gold.py runs crowd-kit if it is
# installed.
@pytest.mark.parametrize(
    ("name", "expected_counts", "expected_digest"),
    [
        ("crowd-cf", [44, 76, 66, 94, 20], "6af2ff1e95fd7ac7"),
        ("crowd-cf-amt", [58, 70, 73, 83, 16], "bf66f0e773bbb986"),
        ("crowd-sp-amt", [245, 255], "59f255e2e0279fba"),
    ],
)
def test_dawid_skene_matches_crowd_kit(
    project, data_directory, name, expected_counts, expected_digest
):
    source = data_directory / "votes" / f"{name}.csv"
    project.add_task("crowd", sorted({row["label"] for row in read_csv_rows(source)}))
    project.import_files(source, label="label", annotator="annotator", task="crowd")
    labels = freeze_labels(project, "dawid-skene", "crowd")
    assert [count for _, count in sorted(Counter(labels.values()).items())] == expected_counts
    assert sha256(repr(sorted(labels.items())).encode()).hexdigest().startswith(expected_digest)
