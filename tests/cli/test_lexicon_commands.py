"""Tests for the cleaning, lexicon and concept commands."""

import pytest
from click.testing import CliRunner

from tests.helpers.projects import add_tweets
from tests.lexicons.synthetic_gold import create_gold_set, generate_keyword_rows
from tsa_desktop.cli.main import tsa as tsa_group


def test_clean_previews_tokens_and_rejects_invalid_steps(tsa, project):
    add_tweets(project, ["The mice @ana"])
    preview = tsa("clean", project.path, "--clean", "forms=lemmas", "--clean", "mentions=mark")
    assert preview["texts"] == [{"text": "The mice @ana", "tokens": ["mouse", "<user>"]}]
    assert "1, 2, 3" in tsa("clean", project.path, "--clean", "ngrams=9", fails=True)
    assert "stop-words" in tsa("clean", project.path, "--clean", "stops=keep", fails=True)


@pytest.mark.parametrize("as_json", [True, False])
def test_lexicon_commands_succeed_and_print_expected_text(project, tmp_path, as_json):
    create_gold_set(
        project,
        generate_keyword_rows({"negative": "bad flu", "neutral": "table", "positive": "good"}),
    )
    export_path = tmp_path / "custom.csv"
    json_args = ["--json"] if as_json else []
    for arguments, expected in [
        (["score"], "90"),
        (["score", "--text", "not good"], "not good"),
        (["lexicon-disagreement"], "90"),
        (["lexicon-agreement"], "0.75"),
        (["cut-points", "--fit"], "gold"),
        (["cut-points", "--reset"], "0.75"),
        (["lexicon-learn", "--name", "custom", "--weighting", "chi-squared"], "custom"),
        (["lexicon-edit", "custom", "--set", "zoom fatigue=-0.6", "--remove", "table"], "custom"),
        (["lexicon", "custom", "--search", "zoom"], "zoom fatigue"),
        (["lexicon-apply", "custom"], "neutral"),
        (["lexicon-export", "custom", export_path], "custom.csv"),
        (["lexicon-delete", "custom"], "custom"),
        (["lexicon-import", export_path], "custom.csv"),
        (["lexicons"], "custom.csv"),
        (["concepts"], "influenza"),
        (["vocabulary-add", export_path, "--name", "glossary"], "glossary"),
        (["concepts", "--vocabulary", "glossary", "--text", "Zoom Fatigue"], "zoom fatigue"),
        (["vocabularies"], "glossary"),
        (["vocabulary-delete", "glossary"], "glossary"),
    ]:
        command_line = [arguments[0], project.path, *arguments[1:], *json_args]
        result = CliRunner().invoke(tsa_group, list(map(str, command_line)), catch_exceptions=False)
        assert (result.exit_code, expected in result.stdout) == (0, True), result.output
