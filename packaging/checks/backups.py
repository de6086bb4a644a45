"""Checks of backup, restore, rescue and erasure through `tsa`, each in a separate project."""

import sqlite3
from contextlib import closing

from checks.environment import Sandbox

ANNOTATOR = "Annotator Ωmega"
MARKER_WORD = "quetzalcoatlus"
VOTES = {"1": "positive", "2": "negative", "3": "neutral"}
TEXTS = {
    "1": "Best lecture so far",
    "2": f"The {MARKER_WORD} ate my homework",
    "3": "Class is at nine",
}


def _create_project(sandbox: Sandbox, project: str) -> None:
    rows = [f"{tweet_id},{text},{VOTES[tweet_id]}" for tweet_id, text in TEXTS.items()]
    (sandbox.documents_directory / "trois.csv").write_text(
        "\n".join(["id,text,label", *rows]), "utf-8"
    )
    sandbox.run_tsa("import", project, "trois.csv", "--label", "label", "--as", ANNOTATOR)


def _read_votes(sandbox: Sandbox, project: str) -> dict[str, str]:
    return {row["id"]: row["label"] for row in sandbox.export_rows(project, "--votes")}


def check_restore_of_deleted_project(sandbox: Sandbox) -> None:
    """Check that a backup restores the votes of a deleted project."""
    project = "supprimé.tsa"
    _create_project(sandbox, project)
    backup_id = sandbox.run_tsa("backup", project)["id"]
    (sandbox.documents_directory / project).unlink()
    sandbox.run_tsa("restore", project, "--backup", backup_id)
    assert _read_votes(sandbox, project) == VOTES


def check_rescue_of_corrupt_project(sandbox: Sandbox) -> None:
    """Check that the votes survive a zeroed page, and that the corrupt file is not modified."""
    project = sandbox.documents_directory / "abîmé.tsa"
    rescued_name = "sauvé.tsa"
    _create_project(sandbox, project.name)
    with closing(sqlite3.connect(project)) as connection:
        [(page_size,)] = connection.execute("PRAGMA page_size")
        [(root_page,)] = connection.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = 'votes'"
        )
    with project.open("r+b") as file:
        file.seek((root_page - 1) * page_size)
        file.write(bytes(page_size))
    corrupt_bytes = project.read_bytes()
    assert not sandbox.run_tsa("check", project.name, "--out", rescued_name, expect_failure=True)[
        "ok"
    ]
    assert project.read_bytes() == corrupt_bytes
    assert sandbox.run_tsa("check", rescued_name)["ok"]
    assert _read_votes(sandbox, rescued_name) == VOTES


def check_erasure(sandbox: Sandbox) -> None:
    """Check that an erased tweet and an erased annotator leave no bytes in the file."""
    project = sandbox.documents_directory / "effacé.tsa"
    _create_project(sandbox, project.name)
    assert all(marker.encode() in project.read_bytes() for marker in (MARKER_WORD, ANNOTATOR))
    sandbox.run_tsa("erase-tweets", project.name, "--tweet", "2", "--yes")
    assert MARKER_WORD.encode() not in project.read_bytes()
    assert _read_votes(sandbox, project.name) == {
        tweet_id: VOTES[tweet_id] for tweet_id in ("1", "3")
    }
    sandbox.run_tsa("erase-annotator", project.name, ANNOTATOR, "--yes")
    assert ANNOTATOR.encode() not in project.read_bytes()
    status = sandbox.run_tsa("status", project.name)
    assert (status["tweets"], status["votes"]) == (2, 0)


RECOVERY_CHECKS = (check_restore_of_deleted_project, check_rescue_of_corrupt_project, check_erasure)
