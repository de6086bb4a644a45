"""Tests for the topic, keyword group and chart commands."""

from tests.helpers.analysis import add_synthetic_topics


def test_topic_group_and_chart_commands_report_expected_counts(tsa, project, tmp_path):
    add_synthetic_topics(project)
    path = project.path
    assert "Find some first" in tsa("topic-list", path, fails=True)
    assert "like 4, 8, 12" in tsa("topics", path, "--counts", "few", fails=True)
    stop_words = tsa("stop-words", path, "--add", "Oven", "--remove", "get")["stop_words"]
    assert ("oven" in stop_words, "get" in stop_words) == (True, False)
    report = tsa("topics", path, "--count", 3, "--no-phrases")
    assert [topic["tweets"] for topic in report["topics"]] == [90, 60, 40]
    assert "oven" not in report["topics"][0]["topic"]["words"]
    assert tsa("topic-name", path, 3, "Trains", "--theme", "Away")["theme"] == "Away"
    assert len(tsa("topic-runs", path)["runs"]) == 1
    tsa("groups", path, "tags", "Cooks=#kitchenlife", "#gardenlife")
    assert "groups:tags" in [facet["key"] for facet in tsa("facets", path)["facets"]]
    chart = tsa("chart", path, "--of", "tags", "--out", tmp_path / "c.svg")
    assert [(point["name"], point["tweets"]) for point in chart["points"]] == [
        ("Cooks", 90),
        ("#gardenlife", 60),
    ]
    assert (tmp_path / "c.svg").read_text("utf-8").count("Cooks") == 1
    within_args = ("--within", "theme=away", "--within", "sentiment=negative")
    assert tsa("behind", path, *within_args)["total"] == 40
    assert "topic=3" in tsa("behind", path, "--within", "away", fails=True)
    assert tsa("sample", path)["drawn"] == 0
    assert ".html or .pdf" in tsa("report", path, tmp_path / "r.docx", fails=True)
