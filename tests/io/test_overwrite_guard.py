"""Commands must not overwrite packets, projects with other work, or edited sidecar files."""

import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook

from tests.formats.generate import get_archive_path
from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    vote_in_packet,
)
from tsa_desktop import Project, TsaError
from tsa_desktop.store.migrations import MIGRATIONS

# Each command's arguments between the project and the output path, and the output's suffix.
COMMANDS = [
    ("export", [], ".xlsx"),
    ("export", ["--votes"], ".csv"),
    ("gold-export", [], ".xlsx"),
    ("import-problems", ["--out"], ".xlsx"),
    ("lexicon-export", ["campus"], ".xlsx"),
    ("lexicon-apply", ["campus", "--out"], ".xlsx"),
    ("model-export", ["mood"], ".xlsx"),
    ("chart", ["--out"], ".xlsx"),
    ("chart", ["--out"], ".svg"),
    ("compare-export", [], ".tex"),
    ("report", [], ".html"),
    ("copy", [], ".xlsx"),
]


@pytest.fixture
def populated_path(tsa_home, tmp_path, monkeypatch):
    """Return the path of a project with rows in every table, under a private TSA_HOME."""
    monkeypatch.setenv("TSA_HOME", str(tmp_path / "home"))
    with ZipFile(get_archive_path(max(MIGRATIONS))) as archive:
        return Path(archive.extract("study.tsa", tmp_path / "populated"))


@pytest.fixture
def protected_contents(project):
    """Return the bytes of a filled Excel packet, a packet, and two corrupt packets."""
    add_numbered_tweets(project, 3)
    workbook_path = distribute_packets(project, "A", excel=True)["A"]
    workbook = load_workbook(workbook_path)
    workbook["Tweets"]["C2"] = "positive"
    workbook.save(workbook_path)
    packet = vote_in_packet(workbook_path.with_suffix(".tsapack")).read_bytes()
    return [
        workbook_path.read_bytes(),
        packet,
        packet[: len(packet) // 2],
        bytes(100) + packet[100:],
    ]


@pytest.mark.parametrize(("command", "arguments", "suffix"), COMMANDS)
def test_command_does_not_overwrite_packet(
    tsa, populated_path, protected_contents, command, arguments, suffix
):
    output_path = populated_path.with_name(f"output{suffix}")
    for content in protected_contents:
        output_path.write_bytes(content)
        assert "was not replaced" in tsa(
            command, populated_path, *arguments, output_path, fails=True
        )
        assert output_path.read_bytes() == content


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_export_overwrites_earlier_export(project, import_content, tmp_path, suffix):
    import_content("text\nCREATE INDEX entries_by_tweet\n")
    project.export(tmp_path / f"output{suffix}")
    assert project.export(tmp_path / f"output{suffix}").rows == 1


def test_export_does_not_overwrite_truncated_excel_packet(project, protected_contents, tmp_path):
    (tmp_path / "A.xlsx").write_bytes(protected_contents[0][:-100])
    with pytest.raises(TsaError, match="unreadable workbook"):
        project.export(tmp_path / "A.xlsx")


@pytest.mark.parametrize("missing_byte_count", [1, 4096, 50_000])
def test_save_copy_does_not_overwrite_truncated_copy(project, tmp_path, missing_byte_count):
    add_numbered_tweets(project, 3)
    project.vote("1", "positive", annotator="Ana")
    copy_path = project.save_copy(tmp_path / "copy.tsa")
    content = copy_path.read_bytes()[:-missing_byte_count]
    copy_path.write_bytes(content)
    with pytest.raises(TsaError, match="was not replaced"):
        project.save_copy(copy_path)
    assert copy_path.read_bytes() == content


@pytest.mark.parametrize(
    "modify_copy",
    [
        lambda copy: add_numbered_tweets(copy, 1),
        lambda copy: copy.set_guidelines("Sarcasm is negative."),
        lambda copy: copy.add_task("mood", ["glad", "sad"]),
        lambda copy: distribute_packets(copy, "A"),
    ],
)
def test_save_copy_does_not_overwrite_diverged_copy(project, tmp_path, modify_copy):
    add_numbered_tweets(project, 3)
    with Project.open(project.save_copy(tmp_path / "copy.tsa")) as copy:
        modify_copy(copy)
    with pytest.raises(TsaError, match="was not replaced"):
        project.save_copy(copy.path)


def test_save_copy_overwrites_earlier_copy(populated_path, tmp_path):
    earlier_path = shutil.copy(populated_path, tmp_path / "earlier.tsa")
    with Project.open(populated_path) as project:
        project.vote("s020", "negative", annotator="Zed")
        project.save_copy(earlier_path)
    assert execute_sql(earlier_path, "SELECT count(*) FROM annotators WHERE name = 'Zed'") == [(1,)]


@pytest.mark.parametrize("name", ["study-votes.csv", "study-data-sheet.md"])
@pytest.mark.parametrize("was_exported", [False, True])
def test_gold_export_does_not_overwrite_user_edited_sidecar(
    tsa, populated_path, tmp_path, name, was_exported
):
    directory = tmp_path / "output"
    directory.mkdir()
    if was_exported:
        tsa("gold-export", populated_path, directory / "study.csv")
    with (directory / name).open("a") as file:
        file.write("my own work\n")
    expected = {path: path.read_bytes() for path in directory.iterdir()}
    assert name in tsa("gold-export", populated_path, directory / "study.csv", fails=True)
    assert {path: path.read_bytes() for path in directory.iterdir()} == expected


def test_gold_export_overwrites_unedited_sidecars(tsa, populated_path, tmp_path):
    for name in ("study.csv", "study.xlsx", "study.xlsx"):
        tsa("gold-export", populated_path, tmp_path / name)
    tsa("gold-export", populated_path, tmp_path / "study.csv", "--no-names")
    assert "annotator 1" in (tmp_path / "study-votes.csv").read_text("utf-8")
