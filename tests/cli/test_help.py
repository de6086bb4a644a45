"""Tests for `tsa --help`."""

import re

from click.testing import CliRunner

from tsa_desktop.cli.main import tsa


def test_help_lists_every_command_once_in_workflow_order():
    help_text = CliRunner().invoke(tsa, ["--help"]).output
    listed_commands = re.findall(r"^  ([a-z][a-z-]*)  ", help_text, re.MULTILINE)
    assert sorted(listed_commands) == sorted(tsa.commands)
    workflow_commands = ["import", "vote", "packets", "gold", "score", "train", "predict"]
    assert [name for name in listed_commands if name in workflow_commands] == workflow_commands
