"""Generate the fixture archive for the latest file format.

Run `python -m tests.formats.generate` after adding a migration. An archive holds a project, a
packet and a model file. The tweets are the sample's model-written ones, and the votes are
simulated. Existing archives are never regenerated, because they must come from an older release.
"""

import csv
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

from tests.helpers.annotators import (
    distribute_packets,
    get_counted_votes,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tests.helpers.claims import LABELLED_CLAIMS, import_fact_checks
from tests.helpers.projects import write_csv
from tsa_desktop import Project, Split, TopicSettings, TweetFilter
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.store.migrations import MIGRATIONS

ARCHIVE_DIRECTORY = Path(__file__).parent
PROJECT_FILENAME = "study.tsa"
PACKET_FILENAME = "Cai.tsapack"
MODEL_FILENAME = "model.tsamodel"
EXPECTED_FILENAME = "facts.json"
PROBE_TEXTS = (
    "Third week of online classes and I am loving every minute",
    "The exam portal crashed again, what a miserable day",
    "Module four of the course opens on Monday",
    "Drinking onion soup cures the coronavirus",
    "Kansas reported 77 new coronavirus cases today",
)


def get_archive_path(migration):
    return ARCHIVE_DIRECTORY / f"{migration}.zip"


def predict_probe_texts(project, model):
    """Return the label and probabilities that `model` predicts for each of `PROBE_TEXTS`."""
    explanations = (project.explain(text, model=model) for text in PROBE_TEXTS)
    return [
        {"label": explanation.label, "probabilities": dict(explanation.probabilities)}
        for explanation in explanations
    ]


def _import_tweets(project, directory):
    sample_path = get_resource_directory("resources") / "sample" / "tweets.csv"
    with sample_path.open(encoding="utf-8") as file:
        sample = list(csv.DictReader(file))
    rows = []
    for index, row in enumerate(sample):
        # The labels differ from the starter's predictions, so that `auto` stores its own weights.
        label = "very negative" if "class" in row["text"] else row["sentiment"]
        kind = "question" if "?" in row["text"] or " I " in row["text"] else "statement"
        author, region = f"user{index % 40}", ("north", "south")[index % 2]
        rows.append((row["id"], row["text"], row["created_at"], author, region, label, kind))
    rows += [
        ("copy", f"RT @user0: {sample[0]['text']}", "", "", "", "", ""),
        ("odd", "<b>“é” 🎉</b> مرحبا\nsecond line", "no date", "", "", "", ""),
        ("empty", "", "", "", "", "", ""),
        *(
            (f"n{index}", f"Lesson {index} of the course is online now", *[""] * 5)
            for index in range(12)
        ),
    ]
    header = ("id", "text", "created_at", "author", "place", "Ana", "kind")
    path = write_csv(directory / "tweets.csv", header, rows)
    project.import_files(path, label="Ana")
    project.add_task("kind", ["statement", "question", "other"], guidelines="What is it?")
    project.import_files(path, label="kind", voter="Ana", task="kind")
    project.merge_labels("other", "statement", task="kind")
    project.set_guidelines("Is it about the writer, or a question?", task="kind")
    claims = [(f"v{index}", text, label) for index, (text, label) in enumerate(LABELLED_CLAIMS)]
    path = write_csv(directory / "claims.csv", ("id", "text", "Ben"), claims)
    project.import_files(path, label="Ben", task="veracity")
    machine_label_rows = [(row["id"], row["text"], row["sentiment"]) for row in sample[:20]]
    path = write_csv(directory / "guesses.csv", ("id", "text", "program"), machine_label_rows)
    project.import_files(path, label="program", machine_labels=True)


def _add_votes_and_packets(project, directory):
    """Add every kind of vote, and return the path of a packet with unmerged votes."""
    project.vote("s001", "positive", annotator="Ben")
    project.vote("s002", "negative", annotator="Ben")
    project.vote("s002", "very positive", annotator="Ben")
    project.vote("s003", "negative", annotator="Ben")
    project.undo(annotator="Ben")
    project.skip("s004", annotator="Ben")
    project.mark_off_topic("s005", annotator="Ben")
    project.flag("s006", "Is this irony?", annotator="Ben")
    for tweet_id in ("s001", "s007", "s008", "s009"):
        project.rule(tweet_id, "neutral", note="It only reports.")
    project.withdraw_ruling("s009")
    project.exclude(TweetFilter(ids=("odd",)), "another language")
    tweet_filter = TweetFilter(search="lesson course online now")
    packets = distribute_packets(
        project, "Ben,Cai", where=tweet_filter, size=10, practice=1, checks=1
    )
    project.merge(vote_in_packet(packets["Ben"], "neutral"))
    first, second, third, *rest = read_packet_tweet_ids(packets["Cai"])[1:]
    vote_in_packet(packets["Cai"], "positive", [first, *rest])
    with Project.open(packets["Cai"]) as packet:
        packet.vote(first, "neutral")
        packet.skip(second)
        packet.flag(second, "Cannot tell.")
        packet.vote(third, "negative")
        packet.undo()
    return packets["Cai"].rename(directory / PACKET_FILENAME)


def _add_models_and_analyses(project):
    project.score()
    project.freeze("first")
    project.fit_cut_points("first")
    project.learn_lexicon("campus", gold="first", size=60)
    project.train(method="tfidf", gold="first", name="words")
    project.train(gold="first", name="mood")
    project.train("kind", name="kinds")
    project.train("veracity", name="rumours")
    import_fact_checks(project)
    for task in project.tasks():
        project.predict(task.name)
    project.compare(["naive-bayes", "tfidf"], gold="first", split=Split(folds=2))
    project.set_stop_words([*project.stop_words(), "online"])
    project.set_groups("subjects", {"Exams": ["exam*"], "Teachers": ["teacher*"]})
    project.find_topics(TopicSettings(counts=(3,)))
    project.name_topic(1, "Daily life", theme="Life")
    project.cross_predict()


def generate_archive():
    with (
        TemporaryDirectory() as temporary_directory,
        ZipFile(get_archive_path(max(MIGRATIONS)), "x") as archive,
    ):
        directory = Path(temporary_directory)
        os.environ["TSA_HOME"] = str(directory / "home")
        with Project.create(directory / PROJECT_FILENAME) as project:
            _import_tweets(project, directory)
            packet = _add_votes_and_packets(project, directory)
            _add_models_and_analyses(project)
            project.export_model("mood", directory / MODEL_FILENAME)
            model_names = (model.name for model in project.models() if not model.is_starter)
            expected = {
                "answers": {name: predict_probe_texts(project, name) for name in model_names}
            }
            project.save_copy(directory / "merged.tsa")
        with Project.open(directory / "merged.tsa") as merged_project:
            merged_project.merge(packet)
            expected["merged"] = sorted(
                [*vote_key, label] for vote_key, label in get_counted_votes(merged_project).items()
            )
        (directory / EXPECTED_FILENAME).write_text(json.dumps(expected), "utf-8")
        for name in (PROJECT_FILENAME, PACKET_FILENAME, MODEL_FILENAME, EXPECTED_FILENAME):
            archive.write(directory / name, name, ZIP_LZMA)


if __name__ == "__main__":
    generate_archive()
