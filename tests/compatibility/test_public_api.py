"""Check that programs written against the documentation of a released version keep working.

`public_api.json` lists the documented names. Add entries to it, but change or remove one only
together with an upgrade step in the changelog. These tests use no internal module or class name.
"""

import csv
import inspect
import json
import re
import tomllib
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import get_args, get_type_hints

import click
import pytest

import tsa_desktop
from tsa_desktop import Chart, Plan, Project, Scope, Split, TsaError, TweetFilter, View

PUBLIC_API = json.loads(Path(__file__).with_name("public_api.json").read_text("utf-8"))
PYPROJECT_PATH = Path(__file__).parents[2] / "pyproject.toml"


def resolve_public_name(dotted_name):
    return attrgetter(dotted_name)(tsa_desktop)


def find_result_class(type_hint):
    """Return the package's class in a hint such as `tuple[X, ...] | None`, or None."""
    if isinstance(type_hint, type) and type_hint.__module__.startswith("tsa_desktop"):
        return type_hint
    return next(filter(None, map(find_result_class, get_args(type_hint))), None)


def get_attribute_hint(result_class, name):
    """Return the type of a field, or the return type of a property or method."""
    field_hints = get_type_hints(result_class)
    if name in field_hints:
        return field_hints[name]
    member = getattr(result_class, name)
    return get_type_hints(member.fget if isinstance(member, property) else member)["return"]


def load_command_group():
    """Return the click group from the module of the `tsa` entry point."""
    entry_point = tomllib.loads(PYPROJECT_PATH.read_text("utf-8"))["project"]["scripts"]["tsa"]
    module = import_module(entry_point.partition(":")[0])
    return next(value for value in vars(module).values() if isinstance(value, click.Group))


def read_header(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return next(csv.reader(file))


def assert_has_key(document, dotted_key):
    for key in dotted_key.split("."):
        document = document[0] if isinstance(document, list) else document
        assert key in document, dotted_key
        document = document[key]


@pytest.fixture
def votes_path(tmp_path):
    """Write 60 tweets with two votes each. Even ids are positive, and odd ids are negative."""
    rows = ["id,text,date,author,label,annotator"]
    for index in range(60):
        word, label = ("awful", "negative") if index % 2 else ("great", "positive")
        tweet = f"{index},the class {index} was {word},2021-01-{index % 28 + 1:02},user{index}"
        rows += [f"{tweet},{label},{annotator}" for annotator in ("Ana", "Ben")]
    path = tmp_path / "votes.csv"
    path.write_text("\n".join(rows), "utf-8")
    return path


@pytest.fixture
def labelled_project(project, votes_path):
    project.import_files(votes_path, label="label", annotator="annotator")
    return project


def test_package_exports_documented_names():
    assert set(PUBLIC_API["python"]) <= set(tsa_desktop.__all__) & set(dir(tsa_desktop))


def test_project_has_documented_members():
    assert set(PUBLIC_API["project"]) <= set(dir(Project))


def test_standing_has_documented_members():
    members = {member.name: member.value for member in tsa_desktop.Standing}
    assert PUBLIC_API["standings"].items() <= members.items()


def test_documented_parameters_keep_name_and_position():
    for callable_name, expected_positions in PUBLIC_API["parameters"].items():
        parameters = dict(inspect.signature(resolve_public_name(callable_name)).parameters)
        parameters.pop("self", None)
        for name, position in expected_positions.items():
            location = f"{callable_name}({name})"
            assert name in parameters, location
            if position is not None:
                assert parameters[name].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD, location
                assert list(parameters).index(name) == position, location


def test_results_have_documented_attributes():
    for callable_name, dotted_names in PUBLIC_API["result_attributes"].items():
        for dotted_name in dotted_names:
            type_hint = get_type_hints(resolve_public_name(callable_name))["return"]
            for name in dotted_name.split("."):
                type_hint = get_attribute_hint(find_result_class(type_hint), name)


def test_commands_have_documented_options():
    commands = load_command_group().commands
    for name, expected_options in PUBLIC_API["commands"].items():
        options = {
            option
            for parameter in commands[name].params
            for option in (*parameter.opts, *parameter.secondary_opts)
        }
        assert set(expected_options) <= options, name


def test_import_accepts_documented_options(project, tmp_path):
    path = tmp_path / "tweets.csv"
    path.write_text("id,text,date,author,label\n1,the class was great,02/01/2021,cai,1\n", "utf-8")
    project.preview_import(path, **PUBLIC_API["import_options"])
    project.import_files(path, **PUBLIC_API["import_options"])
    project.freeze("v1")
    assert project.gold_labels("v1") == {"1": "positive"}


@pytest.mark.parametrize("method", PUBLIC_API["method_settings"])
def test_train_accepts_documented_settings(project, method):
    # Settings are validated before labels are read, so valid ones fail as the defaults do.
    with pytest.raises(TsaError) as default_error:
        project.train(method=method)
    with pytest.raises(TsaError, match=re.escape(str(default_error.value))):
        project.train(method=method, **PUBLIC_API["method_settings"][method])


def test_train_rejects_unknown_setting_before_reading_labels(project):
    with pytest.raises(TsaError, match="unknown_setting"):
        project.train(method="svm", unknown_setting=1)


def test_documented_labelling_calls_run(labelled_project, tmp_path):
    project = labelled_project
    project.set_quorum(3)
    session = project.session(project.queue("Cai"))
    first_text = session.card.tweet.text
    session.vote("neutral")
    assert session.card.tweet.text != first_text

    project.hand_out(Plan(("Dev", "Eli"), votes=4, size=5), tmp_path / "round1")
    assert project.merge(tmp_path / "round1").summary

    project.rule("0", "negative", note="Sarcasm")
    project.freeze("v1")
    assert project.gold_labels("v1")["0"] == "negative"


def test_documented_analysis_calls_run(labelled_project, tmp_path):
    project = labelled_project
    project.train("sentiment", method="naive-bayes", forms="stems", stop_words="keep")
    assert project.predict("sentiment").labels["positive"] == 30

    scope = Scope(TweetFilter(search="great"), distinct=True)
    points = project.chart(View(of="sentiment"), scope).points
    assert max(points, key=attrgetter("value")).name.lower() == "positive"
    assert project.report(tmp_path / "report.html", scope).is_file()

    project.export(tmp_path / "negative.jsonl", TweetFilter(predicted="negative"))
    assert len((tmp_path / "negative.jsonl").read_text("utf-8").splitlines()) == 30

    comparison = project.compare(["naive-bayes"], split=Split("ratio", share=0.3))
    assert comparison.standings[0].figures["f1"].value == 1
    assert project.export_comparison(tmp_path / "a.svg", "bars", Chart(measure="accuracy")).exists()


def test_json_output_has_documented_keys(tsa, votes_path, tmp_path):
    project_path = tmp_path / "commands.tsa"
    tsa("import", project_path, votes_path, "--label", "label", "--annotator", "annotator")
    arguments = {
        "train": ["--method", "naive-bayes"],
        "evaluate": [tmp_path / "test.csv"],
        "explain": ["the class was great"],
    }
    (tmp_path / "test.csv").write_text("text,label\nso great,positive\nso awful,negative\n")
    for command, dotted_keys in PUBLIC_API["json_keys"].items():
        document = tsa(command, project_path, *arguments.get(command, []))
        for dotted_key in dotted_keys:
            assert_has_key(document, dotted_key)


def test_exports_have_documented_columns(labelled_project, tmp_path):
    project = labelled_project
    (tmp_path / "invalid.csv").write_text("id,text,date\n1.36034E+18,a rounded id,someday\n")
    api_tweet = {
        "id_str": "900",
        "full_text": "a tweet that quotes another",
        "user": {"screen_name": "cai"},
        "quoted_status": {"id_str": "901", "full_text": "the quoted tweet"},
    }
    (tmp_path / "api.jsonl").write_text(json.dumps(api_tweet))
    project.import_files(tmp_path / "invalid.csv", date="date")
    project.import_files(tmp_path / "api.jsonl")
    project.exclude(TweetFilter(ids=("0",)))
    project.score()
    project.train(method="naive-bayes")
    project.predict()
    project.compare(["naive-bayes"])
    project.learn_lexicon("classes")

    output_directory = tmp_path / "exports"
    output_directory.mkdir()
    project.export(output_directory / "tweets.csv")
    project.export(output_directory / "votes.csv", votes=True)
    project.export_gold(output_directory / "gold.csv")
    project.export_comparison(output_directory / "folds.csv", "folds")
    project.export_comparison(output_directory / "predictions.csv", "predictions")
    project.export_lexicon("classes", output_directory / "lexicon.csv")
    for name, expected_columns in PUBLIC_API["export_columns"].items():
        assert set(expected_columns) <= set(read_header(output_directory / f"{name}.csv")), name
