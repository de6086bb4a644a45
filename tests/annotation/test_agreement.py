"""Agreement coefficients against reference libraries, and per-annotator metrics."""

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from tests.helpers.projects import add_tweets, cast_votes, write_csv
from tsa_desktop import Plan, Project, TsaError, TweetFilter
from tsa_desktop.annotation import coefficients
from tsa_desktop.annotation.agreement import compute_agreement
from tsa_desktop.domain.serialization import to_json
from tsa_desktop.domain.tasks import build_task
from tsa_desktop.domain.votes import Annotator
from tsa_desktop.project.gui_support import get_round_states
from tsa_desktop.store.votes import VoteArrays

NO_VOTE = -1


def compute_matrix_agreement(matrix, label_count=5, ordered=True):
    """Return the agreement of `matrix`, which has a row per tweet and a column per annotator."""
    matrix = np.array(matrix)
    tweet_indices, annotator_indices = np.nonzero(matrix != NO_VOTE)
    task = build_task("test", [f"label {index}" for index in range(label_count)], ordered=ordered)
    annotators = tuple(Annotator(str(index), False, index) for index in range(matrix.shape[1]))
    ones = np.ones(len(matrix), dtype=int)
    votes = tweet_indices, annotator_indices, matrix[tweet_indices, annotator_indices]
    return compute_agreement(VoteArrays(task, None, annotators, ones.cumsum(), ones, -ones, *votes))


def compute_reference_alpha(matrix, level):
    return krippendorff.alpha(
        np.where(matrix == NO_VOTE, np.nan, matrix).T, level_of_measurement=level
    )


def vote_matrices(min_label):
    rows = st.lists(st.integers(min_label, 4), min_size=4, max_size=4)
    return st.lists(rows, min_size=12, max_size=30).map(np.array)


@given(vote_matrices(NO_VOTE))
def test_alpha_matches_krippendorff_package_with_missing_votes(matrix):
    overlapping_rows = matrix[(matrix != NO_VOTE).sum(axis=1) > 1]
    assume(len(set(overlapping_rows[overlapping_rows != NO_VOTE])) > 1)
    report = compute_matrix_agreement(matrix)
    assert report.krippendorff_alpha == pytest.approx(compute_reference_alpha(matrix, "ordinal"))
    assert report.nominal_alpha == pytest.approx(compute_reference_alpha(matrix, "nominal"))
    for index, label in enumerate(report.labels):
        if index in overlapping_rows:
            binary = np.where(matrix == NO_VOTE, NO_VOTE, matrix == index)
            assert label.alpha == pytest.approx(compute_reference_alpha(binary, "nominal"))


@given(vote_matrices(0), st.booleans())
def test_kappas_match_statsmodels_and_scikit_learn(matrix, ordered):
    assume(all(len(set(column)) > 1 for column in matrix.T))
    report = compute_matrix_agreement(matrix, ordered=ordered)
    assert report.fleiss_kappa == pytest.approx(fleiss_kappa(aggregate_raters(matrix)[0]), abs=1e-9)
    assert len(report.pairs) == 6
    for pair in report.pairs:
        columns = matrix[:, int(pair.first)], matrix[:, int(pair.second)]
        weights = "quadratic" if ordered else None
        expected = cohen_kappa_score(*columns, labels=range(5), weights=weights)
        assert pair.kappa == pytest.approx(expected)


def simulate_vote_matrix(rng, tweet_count):
    true_labels = rng.choice(5, (tweet_count, 1), p=[0.1, 0.2, 0.3, 0.3, 0.1])
    matrix = (true_labels + rng.choice([-1, 0, 0, 1], (tweet_count, 3))).clip(0, 4)
    return np.where(rng.random(matrix.shape) < 0.15, NO_VOTE, matrix)


def test_alpha_interval_has_95_percent_coverage():
    rng = np.random.default_rng(0)
    true_alpha = compute_reference_alpha(simulate_vote_matrix(rng, 100_000), "ordinal")
    intervals = [
        compute_matrix_agreement(simulate_vote_matrix(rng, 100)).alpha_interval for _ in range(400)
    ]
    assert 0.91 <= np.mean([low <= true_alpha <= high for low, high in intervals]) <= 0.98


def test_find_unique_rows_does_not_overflow_on_wide_matrix():
    matrix = np.random.default_rng(0).integers(0, 1000, (50, 20))[[*range(50), 3, 7]]
    matrix[-1, 0] += 1
    unique_rows, inverse = coefficients.find_unique_rows(matrix)
    assert len(unique_rows) == 51
    assert (unique_rows[inverse] == matrix).all()


@pytest.mark.parametrize(
    "matrix", [[[NO_VOTE, NO_VOTE]], [[1, NO_VOTE], [NO_VOTE, 2]], [[3, 3, 3]] * 20]
)
def test_undefined_coefficients_are_none_with_explanation(matrix):
    report = compute_matrix_agreement(matrix)
    assert (report.krippendorff_alpha, report.fleiss_kappa, report.alpha_interval) == (None,) * 3
    assert (
        "nothing to compare" in report.meanings["alpha"] or "one label" in report.meanings["alpha"]
    )
    assert "NaN" not in to_json(report)


def test_agreement_matches_seven_raters_reference(project, data_directory):
    project.import_files(
        data_directory / "votes/seven-raters.csv", label="label", annotator="annotator"
    )
    report = project.agreement()
    values = report.fleiss_kappa, report.krippendorff_alpha, report.nominal_alpha
    assert [round(value, 4) for value in values] == [0.3947, 0.7175, 0.3947]
    assert (report.settled, report.disputed) == (3830, 370)
    gold_set = project.freeze()
    assert (list(gold_set.labels.values()), gold_set.ties) == ([199, 812, 633, 1785, 401], 195)


def test_agreement_matches_weather_crowd_reference(project, data_directory):
    source = data_directory / "votes/weather.csv"
    project.import_files(source, label="label", annotator="annotator", task="weather")
    report = project.agreement("weather")
    assert [round(report.fleiss_kappa, 4), round(report.krippendorff_alpha, 4)] == [0.2886] * 2
    assert (report.settled, project.freeze(task="weather").ties) == (670, 31)
    assert (report.annotators, len(report.compared)) == (102, 30)


def test_agreement_ignores_rulings_and_excluded_tweets(project):
    add_tweets(project, ["a", "b", "c"])
    cast_votes(project, "1", positive=2)
    cast_votes(project, "2", negative=2)
    cast_votes(project, "3", positive=1, negative=1)
    project.rule("3", "positive")
    assert project.agreement().observed == pytest.approx(2 / 3)
    project.exclude(TweetFilter(ids=("3",)))
    assert project.agreement().krippendorff_alpha == 1


def complete_round(project, plan, output_directory, get_label):
    """Start a round, vote `get_label(annotator_name, tweet_id)` in each packet, and merge."""
    shares = project.hand_out(plan, output_directory).shares
    for share in shares:
        with Project.open(share.files[0]) as packet:
            for row in packet.tweets().rows:
                if label := get_label(share.annotator, row.tweet.id):
                    packet.vote(row.tweet.id, label)
    project.merge([share.files[0] for share in shares])


def test_agreement_is_available_for_retired_round(project, tmp_path):
    add_tweets(project, ["a", "b", "c", "d"])
    pilot_plan = Plan(("Ana", "Ben"), name="Pilot")
    labels_by_annotator = {"Ana": "positive", "Ben": "negative"}
    complete_round(
        project, pilot_plan, tmp_path / "1", lambda name, tweet_id: labels_by_annotator[name]
    )
    project.retire_round("Pilot")
    main_plan = Plan(("Ana", "Ben"), name="Main", again="Pilot")
    complete_round(
        project,
        main_plan,
        tmp_path / "2",
        lambda _, tweet_id: "neutral" if tweet_id < "3" else "negative",
    )
    assert get_round_states(project) == {"Pilot": "retired", "Main": "open"}
    report = project.agreement(round="pilot")
    assert (report.round, report.observed, report.disputed) == ("Pilot", 0, 4)
    assert project.agreement(round="Main").observed == project.agreement().observed == 1
    assert [metrics.agreement for metrics in project.annotator_figures(round="Pilot")] == [0, 0]
    with pytest.raises(TsaError, match="Pilot, Main"):
        project.agreement(round="Second")


def test_gold_set_keeps_votes_of_retired_round(project, tmp_path):
    add_tweets(project, ["a", "b"])
    complete_round(project, Plan(("Ana", "Ben")), tmp_path, lambda name, tweet_id: "neutral")
    gold_set = project.freeze()
    project.retire_round()
    assert (project.status().votes, project.gold_set(gold_set.name)) == (0, gold_set)
    assert project.export_gold(tmp_path / "gold.csv").votes == 4


def test_annotator_metrics_report_progress_and_hidden_checks(project, tmp_path):
    add_tweets(project, [f"tweet {index}" for index in range(8)])
    for tweet_id in "12":
        project.rule(tweet_id, "negative")

    def get_label(name, tweet_id):
        if name == "Ana":
            return "negative"
        return {"1": "negative", "2": "positive", "3": "negative"}.get(tweet_id)

    complete_round(project, Plan(("Ana", "Ben"), checks=2), tmp_path, get_label)
    ana, ben = project.annotator_figures()
    assert (ana.votes, ana.progress_text, ana.checks_text) == (6, "8 of 8", "2 of 2")
    assert (ben.votes, ben.progress_text, ben.checks_text) == (1, "3 of 8", "1 of 2")
    assert project.agreement().tweets == 1


def test_annotator_metrics_compare_with_majority_of_peers(project, tmp_path):
    # Dee votes one label higher on 5 of 20 tweets. On the last tweet, the others have no majority.
    rows = [
        [index, f"t{index}", *["neutral"] * 3, "positive" if index < 5 else "neutral"]
        for index in range(19)
    ]
    rows.append([19, "t19", "negative", "neutral", "positive", "neutral"])
    names = ["Ana", "Ben", "Cy", "Dee"]
    project.import_files(write_csv(tmp_path / "v.csv", ["id", "text", *names], rows), label=names)
    dee = project.annotator_figures()[3]
    assert (dee.comparable, dee.agreement) == (19, pytest.approx(14 / 19))
    assert (dee.leans_to, dee.shift) == ("positive", pytest.approx(5 / 20))
    assert dee.lean == pytest.approx((5 - 1 / 3) / 20)

    project.leave_out("dee")
    assert project.annotator_figures()[3].agreement == dee.agreement
    assert (project.agreement().annotators, project.status().votes) == (3, 80)
    assert project.consensus("0").votes == dict.fromkeys(names[:3], "neutral")
    project.leave_out("Dee", left_out=False)
    assert project.agreement().annotators == 4


def test_annotator_seconds_is_median_duration(project):
    add_tweets(project, ["a", "b", "c"])
    for tweet_id in "123":
        cast_votes(project, tweet_id, neutral=1)
    for entry_seq, seconds in enumerate([2.0, 9000.0, 3.5], 1):
        project._store.execute("UPDATE entries SET seconds = ? WHERE seq = ?", (seconds, entry_seq))
    assert project.annotator_figures()[0].seconds == 3.5
