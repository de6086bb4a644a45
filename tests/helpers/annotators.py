"""Test helpers that distribute packets and simulate annotators."""

import shutil
import sqlite3
from contextlib import closing

from tests.helpers.projects import add_tweets
from tsa_desktop import Plan, Project


def add_numbered_tweets(project, count):
    """Import `count` tweets with the texts "tweet number N"."""
    first_number = project.status().tweets + 1
    add_tweets(
        project, [f"tweet number {number}" for number in range(first_number, first_number + count)]
    )


def distribute_packets(project, annotators="A,B,C", directory_name="out", **plan_options):
    """Start a round for the comma-separated `annotators`, and return each one's file by name.

    The file is the Excel sheet if there is one, and otherwise the packet.
    """
    distribution = project.hand_out(
        Plan(tuple(annotators.split(",")), **plan_options), project.path.parent / directory_name
    )
    return {assignment.annotator: assignment.files[-1] for assignment in distribution.shares}


def execute_sql(path, statement, *parameters):
    """Execute and commit `statement` on the SQLite file at `path`, and return its rows."""
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def read_packet_tweet_ids(packet_path):
    """Return the tweet ids of a packet in presentation order."""
    rows = execute_sql(
        packet_path, "SELECT id FROM assignments JOIN tweets ON pk = tweet ORDER BY position"
    )
    return [tweet_id for (tweet_id,) in rows]


def vote_in_packet(packet_path, label="positive", ids=None, task="sentiment"):
    """Vote for `label` on the tweets `ids`, by default all, and return `packet_path`."""
    with Project.open(packet_path) as packet:
        for tweet_id in read_packet_tweet_ids(packet_path) if ids is None else ids:
            packet.vote(tweet_id, label, task=task)
    return packet_path


def copy_to_sibling(path, name):
    """Copy `path` to the file `name` in the same directory, and return the new path."""
    return shutil.copy(path, path.with_name(name))


def get_counted_votes(project, task="sentiment"):
    """Return the label of every counted vote, keyed by (tweet id, annotator)."""
    ids = (row.tweet.id for row in project.tweets(limit=10_000).rows)
    return {
        (tweet_id, annotator): label
        for tweet_id in ids
        for annotator, label in project.consensus(tweet_id, task=task).votes.items()
    }
