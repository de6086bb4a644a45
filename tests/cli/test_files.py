"""Tests for the import and export commands."""

from tests.helpers.projects import write_csv


def test_import_creates_project_and_export_returns_its_votes(tsa, tmp_path):
    project_path, export_path = tmp_path / "new.tsa", tmp_path / "votes.jsonl"
    source_path = write_csv(tmp_path / "a.csv", ["text", "y"], [("good", 1), ("bad", 0), ("", 1)])
    report = tsa(
        "import", project_path, source_path, "--label", "y", "--map", "0=neg", "--map", "1=pos"
    )
    assert (report["tweets"], report["votes"], report["unreadable"]) == (2, 2, 1)
    assert tsa("export", project_path, export_path, "--votes", "--label", "positive")["rows"] == 1
    assert '"text": "good"' in export_path.read_text()
    assert tsa("import-problems", project_path)["problems"][0]["line"] == 4
    tsa("import-problems", project_path, "--out", tmp_path / "rows.csv")
    assert '"a.csv",4,"no","has no text"' in (tmp_path / "rows.csv").read_text("utf-8")
    tsa("undo-import", project_path, tsa("imports", project_path)["batches"][0]["id"])
    assert tsa("imports", project_path) == {"batches": []}


def test_failed_or_previewed_import_creates_no_project(tsa, tmp_path):
    project_path, source_path = (
        tmp_path / "new.tsa",
        write_csv(tmp_path / "a.csv", ["text"], [["hi"]]),
    )
    assert "no file at" in tsa(
        "import", project_path, source_path, tmp_path / "absent.csv", fails=True
    )
    assert 'no column "y"' in tsa("import", project_path, source_path, "--label", "y", fails=True)
    assert "project first" in tsa("import", tmp_path / "b.csv", source_path, fails=True)
    assert tsa("import", project_path, source_path, "--preview")["columns"]["text"] == "text"
    assert list(tmp_path.iterdir()) == [source_path]
