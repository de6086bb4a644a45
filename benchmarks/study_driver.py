"""Subprocess that runs a study through one interface and prints a JSON line per step."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shlex import split
from typing import Any

from benchmarks.harness import measure_seconds, run_tsa
from benchmarks.packets import fill_packet
from benchmarks.window_driver import WindowDriver, print_measurement
from tsa_desktop import Plan, Project, TweetFilter, View

_MAX_LABELLED_TWEETS = 3000
# Larger studies predict with starter-quick, which is designed for millions of tweets.
_MAX_SMALL_STUDY_SIZE = 10_000
_EXAMPLE_TEXT = "The shelves were empty again, but the staff were lovely"


@dataclass(frozen=True)
class StudyStep:
    """One step of a study.

    `command` is its `tsa` command line without the project, `method` its Python API call, and
    `page` the page that the window shows while it runs.
    """

    name: str
    page: str
    command: str
    method: Callable[..., object]


def _build_step(
    name: str, page: str, command: str, method: Callable[..., object], /, **arguments: Any
) -> StudyStep:
    return StudyStep(name, page, command, partial(method, **arguments))


def iter_steps(source: Path, tweet_count: int) -> Iterator[StudyStep]:
    """Yield the steps in order. Run each before requesting the next, which may need its files."""
    plan = Plan(("Ana", "Ben", "Cai"), votes=3, size=min(tweet_count, _MAX_LABELLED_TWEETS))
    model = "study" if tweet_count <= _MAX_SMALL_STUDY_SIZE else "starter-quick"
    methods = ("tfidf", "naive-bayes", "logistic")
    yield _build_step(
        "import", "tweets", f"import {source.name}", Project.import_files, paths=source.name
    )
    yield _build_step("status", "tweets", "status", Project.status)
    yield _build_step(
        "search", "tweets", "tweets --search store", Project.tweets, where=TweetFilter("store")
    )
    yield _build_step(
        "packets",
        "gold",
        f"packets --annotators Ana,Ben,Cai --votes 3 --size {plan.size} --out packets",
        Project.hand_out,
        plan=plan,
        folder="packets",
    )
    for packet in Path("packets").glob("*.tsapack"):
        fill_packet(packet)
    yield _build_step("merge", "gold", "merge packets", Project.merge, packets="packets")
    yield _build_step("agreement", "gold", "agreement", Project.agreement)
    yield _build_step("freeze", "gold", "gold", Project.freeze)
    yield _build_step("score", "lexicons", "score", Project.score)
    yield _build_step("learn a lexicon", "lexicons", "lexicon-learn", Project.learn_lexicon)
    yield _build_step("medical concepts", "lexicons", "concepts", Project.concepts)
    yield _build_step("train", "train", "train --name study", Project.train, name="study")
    yield _build_step("learning curve", "train", "curve", Project.learning_curve)
    yield _build_step("second look", "train", "second-look", Project.second_look)
    command = "compare --method " + " --method ".join(methods)
    yield _build_step("compare", "train", command, Project.compare, methods=methods)
    yield _build_step(
        "predict", "predict", f"predict --model {model}", Project.predict, model=model
    )
    yield _build_step(
        "explain", "predict", f"explain '{_EXAMPLE_TEXT}'", Project.explain, text=_EXAMPLE_TEXT
    )
    if tweet_count <= _MAX_SMALL_STUDY_SIZE:
        command = "predict --task veracity"
        yield _build_step("predict veracity", "predict", command, Project.predict, task="veracity")
        yield _build_step("triage", "predict", "triage", Project.triage)
    yield _build_step("topics", "explore", "topics", Project.find_topics)
    for name, view, chart_arguments in (
        ("trend", View(by="week"), "shares --by week"),
        ("word cloud", View("cloud"), "cloud"),
    ):
        command = f"chart {chart_arguments} --out chart.png"
        yield _build_step(
            name, "explore", command, Project.export_chart, path="chart.png", view=view
        )
    yield _build_step("report", "explore", "report report.html", Project.report, path="report.html")
    yield _build_step("export", "tweets", "export all.csv", Project.export, path="all.csv")
    yield _build_step("copy", "tweets", "copy copy.tsa", Project.save_copy, path="copy.tsa")
    yield _build_step("back up", "tweets", "backup", Project.back_up)
    yield _build_step("check", "tweets", "check", _check_project)


def _check_project(project: Project) -> object:
    return Project.check(project.path)


def run_with_python(path: Path, steps: Iterator[StudyStep]) -> None:
    """Time each of `steps` as a `Project` method call."""
    with Project.open(path) as project:
        for step in steps:
            print_measurement(step.name, measure_seconds(partial(step.method, project)), "s", None)


def run_with_cli(path: Path, steps: Iterator[StudyStep]) -> None:
    """Time each of `steps` as a `tsa` subprocess."""
    for step in steps:
        name, *arguments = split(step.command)
        print_measurement(
            step.name, measure_seconds(partial(run_tsa, name, path, *arguments)), "s", None
        )


def run_with_window(path: Path, steps: Iterator[StudyStep]) -> None:
    """Time each of `steps` as a job in the window, until its page shows the result."""
    driver = WindowDriver()
    driver.window.open_file(path)
    view, workspace = driver.window.view, driver.window.workspace
    visited_pages = []
    for step in steps:
        navigation_seconds = driver.time_action(partial(view.show_page, step.page))
        if step.page not in visited_pages:
            visited_pages.append(step.page)
            print_measurement(
                f"first display of {step.page.title()}", navigation_seconds, "s", None
            )
        start_job = partial(
            workspace.submit_job,
            step.name,
            step.method,
            exclusive=step.name in ("import", "merge"),
            on_error=sys.exit,
        )
        print_measurement(step.name, driver.time_action(start_job), "s", None)
    driver.window.close()


def main(interface: str, source: str, tweet_count: str, directory: str) -> None:
    source_link = Path(directory, "tweets.csv")
    source_link.hardlink_to(source)
    os.environ["PYTHONPATH"] = str(Path.cwd())
    os.chdir(directory)
    with Project.create("study.tsa") as project:
        path = project.path
    runners = {"python": run_with_python, "tsa": run_with_cli, "window": run_with_window}
    runners[interface](path, iter_steps(source_link, int(tweet_count)))


if __name__ == "__main__":
    main(*sys.argv[1:])
