"""Editing stored topic runs."""

import pytest

from tests.helpers.analysis import add_synthetic_topics
from tsa_desktop import TopicSettings, TsaError


def test_unknown_topic_number_error_names_valid_range(project):
    add_synthetic_topics(project)
    project.find_topics(TopicSettings(counts=(3,)))
    with pytest.raises(TsaError, match=r"no topic 4\. Topics are numbered from 1 to 3\.$"):
        project.name_topic(4, "Baking")
