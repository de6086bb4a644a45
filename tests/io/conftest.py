"""Fixtures that import file contents and read back the resulting tweets."""

import pytest


@pytest.fixture
def import_content(project, tmp_path):
    """Return a function that writes text or bytes to a file and imports it."""

    def write_and_import(content, name="tweets.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return project.import_files(path, **options)

    return write_and_import


@pytest.fixture
def read_tweets(project):
    """Return a function that lists the named attributes of all tweets in the project.

    `read_tweets("id", "text")` returns tuples, and `read_tweets("text")` returns plain values.
    """

    def read_attributes(*attributes):
        rows = project.tweets(limit=10**6).rows
        records = [
            tuple(
                row.outcomes["sentiment"].label
                if attribute == "label"
                else getattr(row.tweet, attribute)
                for attribute in attributes
            )
            for row in rows
        ]
        return records if len(attributes) > 1 else [value for (value,) in records]

    return read_attributes
