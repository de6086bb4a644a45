"""Fuzz targets. Each reads a file through the public API and asserts that it is handled safely."""

import shutil
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.fuzzing import samples
from tests.fuzzing.bombs import build_bombs
from tests.helpers.annotators import execute_sql
from tsa_desktop import Project, TsaError, TweetFilter
from tsa_desktop.domain.charts import View
from tsa_desktop.domain.serialization import to_json
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.classical.word_vectors import read_word_vectors
from tsa_desktop.project.gui_support import is_mergeable

_VOTES_SQL = """SELECT t.id, k.name, a.name, l.name FROM votes v JOIN tweets t ON t.pk = v.tweet
    JOIN tasks k ON k.pk = v.task JOIN annotators a ON a.pk = v.annotator
    JOIN labels l ON l.pk = v.label"""


@dataclass(frozen=True)
class FuzzCase:
    """A mutated file. `work_directory` has the original samples and their projects.

    `is_accidental` means random corruption, as opposed to a crafted change.
    """

    path: Path
    work_directory: Path
    is_accidental: bool


@contextmanager
def _open_project_copy(case, name="blank.tsa"):
    """Yield a copy of the project `name`, and assert that a TsaError leaves it unchanged."""
    path = shutil.copy(case.work_directory / name, case.path.with_name("into.tsa"))
    try:
        with Project.open(path) as project:
            yield project
    except TsaError:
        assert path.read_bytes() == (case.work_directory / name).read_bytes(), "the project changed"
        raise
    Project.open(path).close()


def _call_all(*functions):
    """Assert that each of `functions` returns a JSON-serialisable result or raises TsaError."""
    for function in functions:
        with suppress(TsaError):
            to_json(function())


def fuzz_tweets(case):
    with _open_project_copy(case) as project:
        _call_all(lambda: project.preview_import(case.path))
        to_json(project.import_files(case.path))
        _call_all(project.tweets, project.row_problems, project.batches)
        _call_all(lambda: project.export(case.path.with_name("out.csv")))


def fuzz_lexicon(case):
    with _open_project_copy(case) as project:
        name = project.import_lexicon(case.path).name
        _call_all(project.lexicons, lambda: project.lexicon_terms(name))


def fuzz_vocabulary(case):
    with _open_project_copy(case) as project:
        name = project.add_vocabulary(case.path).name
        to_json(project.concepts_in("A heart attack", name))
        project.delete_vocabulary(name)


def fuzz_claims(case):
    with _open_project_copy(case) as project:
        to_json([project.import_claims(case.path), project.claims()])


def fuzz_vectors(case):
    assert read_word_vectors(case.path, {"good"}, NULL_PROGRESS)


def fuzz_model(case):
    with _open_project_copy(case, "study.tsa") as project:
        name = project.import_model(case.path).name
        _call_all(lambda: project.use_model(name), project.models, project.predict)
    if case.is_accidental:
        # Only a change to the checksum's key or to padding can be accepted.
        original = (case.work_directory / "valid" / case.path.name).read_bytes()
        data_offset = 8 + int.from_bytes(original[:8], "little")
        assert case.path.read_bytes()[data_offset:] == original[data_offset:], (
            "mutated weights were accepted"
        )


def fuzz_returned_packet(case):
    def merge_and_read_votes(path):
        with _open_project_copy(case, "study.tsa") as project:
            to_json(project.merge(path))
            _call_all(project.rounds)
        return sorted(execute_sql(project.path, _VOTES_SQL))

    votes = merge_and_read_votes(case.path)
    if case.is_accidental:
        assert votes == merge_and_read_votes(case.work_directory / "valid" / case.path.name), (
            "the merged votes differ from those of the original file"
        )


def _vote_once(project, **queue_options):
    session = project.session(project.queue(**queue_options))
    card = session.card
    return [card, session.vote(card.task.labels[0].name) if card else None]


def fuzz_packet(case):
    with Project.open(shutil.copy(case.path, case.path.with_name("open.tsapack"))) as packet:
        _call_all(packet.status, packet.tasks, lambda: _vote_once(packet), packet.undo)


def fuzz_project(case):
    output_path = case.path.with_name("out.csv")
    with Project.open(shutil.copy(case.path, case.path.with_name("open.tsa"))) as project:
        _call_all(
            project.status,
            project.tasks,
            project.tweets,
            project.batches,
            project.row_problems,
            project.rounds,
            project.agreement,
            project.annotator_figures,
            project.ruling_queue,
            project.gold_sets,
            project.models,
            project.predictions,
            project.scores,
            project.claims,
            project.lexicons,
            project.comparisons,
            project.comparison,
            project.topics,
            project.groups,
            lambda: project.tweets(TweetFilter(search="walnut", since="2021-01-05")),
            lambda: project.case("1"),
            lambda: project.export(output_path),
            lambda: project.export(output_path, votes=True),
            lambda: project.export_gold(case.path.with_name("gold.csv"), "gold"),
            lambda: project.lexicon_terms("own"),
            lambda: project.explain("the walnut"),
            lambda: project.chart(View()),
            lambda: _vote_once(project, annotator="Di"),
            project.freeze,
        )


def fuzz_merge(case):
    with _open_project_copy(case) as project:
        is_mergeable(case.path)
        project.merge(case.path)


def fuzz_bomb(case):
    targets = {
        "tweets": fuzz_tweets,
        "merge": fuzz_merge,
        "claims": fuzz_claims,
        "vocabulary": fuzz_vocabulary,
        "vectors": fuzz_vectors,
    }
    targets[case.path.name.partition("-")[0]](case)
    raise AssertionError(f"{case.path.name} was read")


@dataclass(frozen=True)
class FuzzTarget:
    """A sample builder and the function that reads its files.

    `default_case_count` applies to an ordinary test run. With `is_premutated`, each sample is read
    once, unchanged.
    """

    build_samples: Callable
    read: Callable
    default_case_count: int
    is_premutated: bool = False


FUZZ_TARGETS = {
    "csv": FuzzTarget(samples.build_delimited_samples, fuzz_tweets, 20),
    "json": FuzzTarget(samples.build_json_samples, fuzz_tweets, 33),
    "archive": FuzzTarget(samples.build_archive_samples, fuzz_tweets, 16),
    "workbook": FuzzTarget(samples.build_workbook_samples, fuzz_tweets, 16),
    "parquet": FuzzTarget(samples.build_parquet_samples, fuzz_tweets, 40),
    "lexicon": FuzzTarget(samples.build_lexicon_samples, fuzz_lexicon, 30),
    "vocabulary": FuzzTarget(samples.build_vocabulary_samples, fuzz_vocabulary, 10),
    "claims": FuzzTarget(samples.build_claim_samples, fuzz_claims, 15),
    "vectors": FuzzTarget(samples.build_vector_samples, fuzz_vectors, 30),
    "model": FuzzTarget(samples.build_model_samples, fuzz_model, 24),
    "neural-model": FuzzTarget(samples.build_neural_model_samples, fuzz_model, 0),
    "packet-merged": FuzzTarget(samples.build_packet_samples, fuzz_returned_packet, 20),
    "packet-sheet": FuzzTarget(samples.build_packet_sheet_samples, fuzz_returned_packet, 12),
    "packet-opened": FuzzTarget(samples.build_packet_samples, fuzz_packet, 20),
    "project": FuzzTarget(samples.build_project_samples, fuzz_project, 12),
    "bombs": FuzzTarget(build_bombs, fuzz_bomb, 100, is_premutated=True),
}
