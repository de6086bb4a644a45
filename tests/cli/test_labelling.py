"""Tests for the labelling and tweet commands."""

from tests.helpers.projects import add_tweets


def test_labelling_commands_record_and_undo_responses(project, tsa):
    add_tweets(project, ["one", "two", "three"])
    path, annotator_args = project.path, ("--as", "Ana")
    assert tsa("next", path, *annotator_args, "--in-order")["tweet"]["text"] == "one"
    assert tsa("vote", path, 1, "Very_Positive", *annotator_args)["label"] == "very positive"
    tsa("skip", path, 2, *annotator_args)
    assert tsa("next", path, *annotator_args, "--in-order")["tweet"]["text"] == "three"
    tsa("flag", path, 3, "--note", "odd", *annotator_args)
    assert tsa("tweets", path, "--standing", "flagged")["rows"][0]["tweet"]["id"] == "3"
    assert tsa("undo", path, *annotator_args)["id"] == "2"
    assert tsa("consensus", path, 1)["votes"] == {"Ana": "very positive"}
    assert tsa("status", path)["votes"] == 1


def test_invalid_commands_leave_file_unchanged(project, tsa):
    add_tweets(project, ["one"])
    original_bytes = project.path.read_bytes()
    assert "not a sentiment label" in tsa("vote", project.path, 1, "postive", fails=True)
    assert 'no tweet with the id "9"' in tsa("vote", project.path, 9, "positive", fails=True)
    assert "needs a name" in tsa("vote", project.path, 1, "positive", "--as", " ", fails=True)
    assert "Specify the tweets" in tsa("exclude", project.path, fails=True)
    assert project.path.read_bytes() == original_bytes


def test_include_in_copy_does_not_affect_original(project, tsa, tmp_path):
    add_tweets(project, ["good", "bad"])
    assert tsa("score", project.path)["newly_scored"] == 2
    assert tsa("exclude", project.path, "--reading", "negative") == {"excluded": 1}
    tsa("copy", project.path, tmp_path / "copy.tsa")
    assert tsa("include", tmp_path / "copy.tsa") == {"included": 1}
    assert project.status().excluded == 1
