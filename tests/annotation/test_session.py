"""Labelling sessions: queue order, navigation, undo, durability and packet copies."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers.projects import add_tweets, cast_votes, write_csv
from tsa_desktop import Plan, Project, TsaError, TweetFilter
from tsa_desktop.domain.votes import SelectionMethod, TweetSelection
from tsa_desktop.project.gui_support import find_newer_packet_copy, save_packet_copy

TEXTS = ["one", "two", "three", "four"]


@pytest.fixture
def populated_project(project):
    add_tweets(project, TEXTS)
    return project


def start_session(project, name="Ana", **options):
    return project.session(project.queue(name, **{"shuffled": False} | options))


def label_remaining(session, label="neutral"):
    """Vote `label` on every remaining card, and return the texts in the order shown."""
    texts = []
    while session.card:
        texts.append(session.card.tweet.text)
        session.vote(label)
    return texts


def test_vote_is_committed_before_next_card(populated_project):
    session = start_session(populated_project)
    session.vote("positive")
    with Project.open(
        shutil.copy(populated_project.path, populated_project.path.with_name("copy.tsa"))
    ) as project_copy:
        assert project_copy.consensus("1").votes == {"Ana": "positive"}
    assert session.card.tweet.text == "two"


def test_shuffled_session_resumes_at_same_card(project):
    add_tweets(project, [f"tweet {index}" for index in range(40)])
    session = start_session(project, shuffled=True)
    voted_ids = [session.vote("neutral").id for _ in range(9)]
    session.skip()
    resumed_session = start_session(project, "ANA ", shuffled=True)
    assert resumed_session.card == session.card
    assert (
        resumed_session.pace.done,
        resumed_session.pace.total,
        resumed_session.pace.skipped,
    ) == (9, 40, 1)
    assert voted_ids != sorted(voted_ids, key=int)


def test_tweets_are_offered_until_quorum_is_reached(populated_project):
    populated_project.set_quorum(2)
    assert [
        label_remaining(start_session(populated_project, name))
        for name in ("Ana", "Ben", "Cy", "Ana")
    ] == [
        TEXTS,
        TEXTS,
        [],
        [],
    ]


def test_queue_has_one_tweet_per_duplicate_group(project):
    add_tweets(project, ["Hello world", "RT @a: hello  WORLD https://t.co/x", "other"])
    project.set_quorum(2)
    project.vote("2", "neutral", annotator="Ben")
    assert label_remaining(start_session(project)) == [
        "RT @a: hello  WORLD https://t.co/x",
        "other",
    ]
    assert label_remaining(start_session(project)) == []


def test_queue_omits_duplicate_of_off_topic_tweet(project):
    add_tweets(project, ["same", "SAME"])
    start_session(project).mark_off_topic()
    assert start_session(project).card is None


def test_queue_omits_excluded_ruled_and_assigned_tweets(populated_project, tmp_path):
    populated_project.exclude(TweetFilter(ids=("1",)))
    populated_project.rule("2", "neutral")
    populated_project.hand_out(
        Plan(("Ben",), votes=1, where=TweetFilter(ids=("3",))), tmp_path / "out"
    )
    assert label_remaining(start_session(populated_project)) == ["four"]


def test_session_omits_tweet_settled_concurrently(populated_project):
    session = start_session(populated_project)
    populated_project.vote("2", "neutral", annotator="Ben")
    assert label_remaining(session) == ["one", "three", "four"]
    assert (session.pace.done, session.pace.total) == (3, 3)


def test_skipped_tweets_are_requeued_once(populated_project):
    session = start_session(populated_project)
    session.skip()
    for _ in range(3):
        session.vote("neutral")
    assert session.card.tweet.text == "one"
    session.skip()
    assert (session.card, session.pace.skipped, populated_project.status().votes) == (None, 1, 3)
    session.revisit_skipped()
    assert label_remaining(session) == ["one"]


def test_changing_earlier_vote_resumes_at_first_unanswered_card(populated_project):
    session = start_session(populated_project)
    session.vote("negative")
    session.vote("negative")
    session.go_back()
    session.go_back()
    assert (session.card.tweet.text, session.card.label) == ("one", "negative")
    session.vote("positive")
    assert session.card.tweet.text == "three"
    assert populated_project.consensus("1").votes == {"Ana": "positive"}


def test_skip_does_not_replace_vote(populated_project):
    session = start_session(populated_project)
    session.vote("negative")
    session.go_back()
    session.skip()
    assert populated_project.consensus("1").label == "negative"


def test_undo_reverts_in_reverse_order_across_sessions(populated_project):
    session = start_session(populated_project)
    session.vote("negative")
    session.vote("neutral")
    session.go_to(0)
    session.vote("positive")
    session = start_session(populated_project)
    undone_cards = []
    while session.undo():
        undone_cards.append((session.card.tweet.text, session.card.label))
    assert undone_cards == [("one", "negative"), ("two", None), ("one", None)]
    assert populated_project.status().votes == 0
    assert label_remaining(session) == TEXTS


def test_card_hides_other_votes_author_and_fields(project, tmp_path):
    rows = [["1", "fine", "someone", "positive"]]
    project.import_files(write_csv(tmp_path / "t.csv", ["id", "text", "author", "guess"], rows))
    project.set_quorum(3)
    cast_votes(project, "1", positive=2)
    card = start_session(project).card
    assert (card.label, card.tweet.author, card.tweet.fields) == (None, None, {})


def test_picks_are_first_and_record_selection_method(populated_project):
    assert (
        label_remaining(
            start_session(populated_project, picks=[TweetSelection(3, SelectionMethod.UNSURE)])
        )[0]
        == "three"
    )
    with closing(sqlite3.connect(populated_project.path)) as connection:
        selection_methods = dict(connection.execute("SELECT tweet, chosen FROM picks"))
    assert selection_methods == {1: "in order", 2: "in order", 3: "unsure", 4: "in order"}


def test_failed_vote_keeps_current_card(populated_project):
    with (
        Project(populated_project.path, timeout_seconds=0.01) as short_timeout_project,
        closing(sqlite3.connect(populated_project.path)) as connection,
    ):
        session = start_session(short_timeout_project)
        connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(TsaError, match="busy"):
            session.vote("neutral")
        connection.rollback()
        assert (session.card.tweet.text, session.pace.done) == ("one", 0)


def test_consensus_is_disputed_when_top_labels_tie(populated_project):
    cast_votes(populated_project, "1", positive=3, negative=3, neutral=1)
    assert populated_project.consensus("1").disputed


def test_consensus_requires_more_than_half_of_quorum(populated_project):
    populated_project.set_quorum(7)
    cast_votes(populated_project, "1", positive=3)
    cast_votes(populated_project, "2", positive=4)
    assert [populated_project.consensus(tweet_id).label for tweet_id in "12"] == [None, "positive"]


VOTE_ACTIONS = ("negative", "positive")
SESSION_ACTIONS = (
    *VOTE_ACTIONS,
    "skip",
    "mark_off_topic",
    "go_back",
    "go_forward",
    "undo",
    "reopen",
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(SESSION_ACTIONS), max_size=25))
def test_random_actions_match_reference_model(populated_project, tmp_path, actions):
    with Project.open(shutil.copy(populated_project.path, tmp_path / "trial.tsa")) as project:
        session, history = start_session(project), [{}]
        for action in actions:
            if action == "reopen":
                session = start_session(project)
            elif action in ("go_back", "go_forward"):
                getattr(session, action)()
            elif action == "undo":
                assert session.undo() == (len(history) > 1)
                history = history[:-1] or history
            elif session.card:
                tweet_id, responses = session.card.tweet.id, history[-1]
                if action in VOTE_ACTIONS:
                    session.vote(action)
                else:
                    getattr(session, action)()
                if responses.get(tweet_id) != action and not (
                    action == "skip" and tweet_id in responses
                ):
                    history.append(responses | {tweet_id: action})
            done_count = sum(response != "skip" for response in history[-1].values())
            assert (session.pace.done, session.pace.total) == (done_count, len(TEXTS))
        expected_votes = {
            tweet_id: response
            for tweet_id, response in history[-1].items()
            if response in VOTE_ACTIONS
        }
        assert {
            tweet_id: label for tweet_id in "1234" if (label := project.consensus(tweet_id).label)
        } == expected_votes
        session.revisit_skipped()
        label_remaining(session)
        assert session.pace.done == len(TEXTS)


@pytest.fixture
def packet_path(populated_project, tmp_path):
    populated_project.rule("1", "positive", note="It is upbeat.")
    unruled_filter = TweetFilter(ids=("2", "3", "4"))
    plan = Plan(
        ("Ana",), votes=1, where=unruled_filter, tasks=("sentiment", "veracity"), practice=1
    )
    return populated_project.hand_out(plan, tmp_path / "out").shares[0].files[0]


def test_packet_starts_with_practice_then_asks_each_task(packet_path):
    with Project.open(packet_path) as opened_packet:
        session = opened_packet.session(opened_packet.queue())
        assert session.card.practice
        feedback = session.vote("negative").feedback
        assert (feedback.right, feedback.label, feedback.note) == (
            False,
            "positive",
            "It is upbeat.",
        )
        questions = []
        while card := session.card:
            questions.append((card.tweet.id, card.task.name))
            assert session.vote(card.task.label_names[0]).feedback is None
    assert [task for _, task in questions] == ["sentiment", "veracity"] * 3
    assert [tweet_id for tweet_id, _ in questions[::2]] == [
        tweet_id for tweet_id, _ in questions[1::2]
    ]


def test_packet_rejects_votes_from_other_annotators(packet_path):
    with Project.open(packet_path) as opened_packet, pytest.raises(TsaError, match="Ana's packet"):
        opened_packet.vote("2", "neutral", annotator="Ben")


def test_blank_packet_finds_newer_copy_after_original_is_deleted(packet_path, tmp_path):
    first_path = shutil.copy(packet_path, tmp_path / "first.tsapack")
    with Project.open(first_path) as opened_packet:
        assert find_newer_packet_copy(opened_packet) is None
        opened_packet.vote("2", "neutral")
        save_packet_copy(opened_packet)
    with Project.open(packet_path) as blank_packet:
        assert find_newer_packet_copy(blank_packet) == first_path
        first_path.unlink()
        with Project.open(find_newer_packet_copy(blank_packet)) as packet_copy:
            assert packet_copy.status().votes == 1


def test_save_copy_does_not_replace_copy_with_other_votes(packet_path, tmp_path):
    with Project.open(packet_path) as opened_packet:
        target = opened_packet.save_copy(tmp_path / "back.tsapack")
        opened_packet.vote("2", "neutral")
        opened_packet.save_copy(target)
        with Project.open(target) as packet_copy:
            packet_copy.vote("3", "neutral")
        with pytest.raises(TsaError, match="votes that this file lacks"):
            opened_packet.save_copy(target)
