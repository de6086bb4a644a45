"""Operations for the kill runner, each with the file states that a kill may leave."""

import shutil
import sqlite3
from contextlib import closing
from random import Random
from unittest.mock import patch
from zipfile import ZipFile

from tests.faults.file_state import hash_tables, read_logged_responses
from tests.helpers.annotators import distribute_packets, vote_in_packet
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    write_labelled_csv,
)
from tsa_desktop import Project
from tsa_desktop.store.files import create_store
from tsa_desktop.store.migrations import MIGRATIONS

PROJECT_FILE_NAME = "study.tsa"
_LABELS = ("very_negative", "negative", "neutral", "positive", "very_positive")


def _generate_tweets(seed, count_per_label):
    return generate_labelled_pairs(seed, **dict.fromkeys(_LABELS, count_per_label))


def create_labelled_project(path):
    with Project.create(path) as project:
        import_labelled_pairs(project, _generate_tweets(0, 40))
    return path


class Operation:
    """An operation to kill. Each run starts from a copy of `template_directory`.

    Subclasses implement `execute`, and may add files in `prepare_files`.
    """

    def __init__(self, project_path, template_directory):
        self.template_directory = template_directory
        template_directory.mkdir()
        self.prepare_files(shutil.copy(project_path, template_directory / PROJECT_FILE_NAME))

    def prepare_files(self, path):
        pass

    def run(self, directory, acknowledge):
        with Project.open(directory / PROJECT_FILE_NAME) as project:
            self.execute(project, acknowledge)

    def read_state(self, directory):
        return hash_tables(directory / PROJECT_FILE_NAME)

    def record_states(self, directory):
        """Run to completion in `directory`, recording the state before and after each step."""
        self.states = [self.read_state(directory)]
        self.run(directory, lambda _: self.states.append(self.read_state(directory)))
        self.states.append(self.read_state(directory))
        assert self.states[0] != self.states[-1]

    def verify_state(self, directory, acknowledged):
        """Assert that the interrupted step was atomic, and return "before" or "after"."""
        before, after = self.states[len(acknowledged) :][:2]
        state = self.read_state(directory)
        assert state in (before, after), "neither the state before nor the state after"
        return "before" if state == before else "after"


class VoteOperation(Operation):
    def prepare_files(self, path):
        with Project.open(path) as project:
            project.set_quorum(2)

    def execute(self, project, acknowledge):
        session, rng = project.session(project.queue("Ana")), Random(0)
        for step in "vvsvfvuvbxvvuuvbv":
            if step == "f":
                session.set_flag("sarcasm?")
                acknowledge([session.card.tweet.id, "flag"])
            elif step == "u":
                session.undo()
                acknowledge([session.card.tweet.id, session.card.label or "void"])
            else:
                if step == "b":
                    session.go_to(0)
                other_labels = [
                    label for label in project.task().label_names if label != session.card.label
                ]
                respond = {"s": session.skip, "x": session.mark_off_topic}.get(step)
                response = respond() if respond else session.vote(rng.choice(other_labels))
                acknowledge([response.id, response.label or response.kind])

    def verify_state(self, directory, acknowledged):
        logged_responses = list(
            map(list, read_logged_responses(directory / PROJECT_FILE_NAME, "Ana"))
        )
        assert logged_responses[: len(acknowledged)] == acknowledged, (
            "an acknowledged response is missing"
        )
        return super().verify_state(directory, acknowledged)


class ImportOperation(Operation):
    def prepare_files(self, path):
        self._source_path = write_labelled_csv(
            self.template_directory.parent, _generate_tweets(1, 150)
        )

    def execute(self, project, acknowledge):
        project.import_files(self._source_path, label="label")


class MergeOperation(Operation):
    def prepare_files(self, path):
        with Project.open(path) as project:
            packets = distribute_packets(
                project, directory_name="../packets", votes=4, size=40
            ).values()
        labels = ("positive", "positive", "neutral")
        self._packets = list(map(vote_in_packet, packets, labels, strict=True))

    def execute(self, project, acknowledge):
        project.merge(self._packets)


class RecountOperation(Operation):
    def execute(self, project, acknowledge):
        project.merge_labels("very positive", "positive")
        acknowledge("merged")
        project.set_quorum(3)
        acknowledge("quorum")
        project.leave_out(project.annotators()[0])


class MigrationOperation(Operation):
    def prepare_files(self, path):
        """Replace `path` with a file that has the same rows and only the first five migrations."""
        current_path = path.rename(self.template_directory.parent / "new.tsa")
        with patch.dict(MIGRATIONS, list(MIGRATIONS.items())[:5], clear=True), create_store(path):
            pass
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("ATTACH ? AS new", (str(current_path),))
            for (name,) in connection.execute(
                """SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'
                AND name NOT LIKE '%sqlite%'"""
            ).fetchall():
                columns = ", ".join(
                    row[1] for row in connection.execute(f"PRAGMA main.table_info({name})")
                )
                connection.execute(f"INSERT INTO main.{name} SELECT {columns} FROM new.{name}")
            connection.execute("INSERT INTO main.tweet_search (tweet_search) VALUES ('rebuild')")

    def execute(self, project, acknowledge):
        """Do nothing, because opening the project has run the migrations."""

    def verify_state(self, directory, acknowledged):
        outcome = super().verify_state(directory, acknowledged)
        Project.open(directory / PROJECT_FILE_NAME).close()
        assert self.read_state(directory) == self.states[-1], (
            "the next opening did not finish the upgrade"
        )
        backups = list(map(hash_tables, directory.glob(f"{PROJECT_FILE_NAME}.before-upgrade*")))
        assert backups, "no backup"
        assert all(backup_state == self.states[0] for backup_state in backups), (
            "a backup differs from the original file"
        )
        return outcome


class TrainOperation(Operation):
    def execute(self, project, acknowledge):
        project.train(method="tfidf")

    def verify_state(self, directory, acknowledged):
        """Accept a gold set without a model, since training first freezes the current labels."""
        before, after = self.states
        gold_only_state = before | {name: after[name] for name in after if name.startswith("gold_")}
        if self.read_state(directory) == gold_only_state:
            return "gold set only"
        return super().verify_state(directory, acknowledged)


class ExportOperation(Operation):
    _OUTPUT_NAMES = ("out.csv", "out.jsonl", "out.parquet", "out.xlsx")

    def prepare_files(self, path):
        for name in self._OUTPUT_NAMES:
            (self.template_directory / name).write_bytes(b"an earlier export")

    def execute(self, project, acknowledge):
        for name in self._OUTPUT_NAMES:
            project.export(project.path.with_name(name))
            acknowledge(name)
        project.save_copy(project.path.with_name("copy.tsa"))

    def read_state(self, directory):
        outputs = {name: (directory / name).read_bytes() for name in self._OUTPUT_NAMES}
        if outputs["out.xlsx"].startswith(b"PK"):
            # The other parts of a workbook contain a timestamp.
            with ZipFile(directory / "out.xlsx") as workbook:
                outputs["out.xlsx"] = workbook.read("xl/worksheets/sheet1.xml")
        return outputs, [hash_tables(file) for file in sorted(directory.glob("[!.]*.tsa"))]


OPERATIONS = {
    "voting": VoteOperation,
    "import": ImportOperation,
    "merge": MergeOperation,
    "recount": RecountOperation,
    "migration": MigrationOperation,
    "training": TrainOperation,
    "export": ExportOperation,
}
