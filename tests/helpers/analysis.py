"""Helpers that build projects with known dates, predictions, samples and topics."""

import random
from datetime import date, timedelta

from tests.helpers.projects import write_csv
from tsa_desktop import Plan, Project
from tsa_desktop.store import models, tweets

SUBJECT_WORDS = {
    "kitchen": "oven flour butter whisk dough recipe pastry sugar kettle spoon saucepan apron",
    "garden": "tulip compost spade hedge seedling orchard trowel meadow acorn nettle fern daisy",
    "railway": "train platform ticket signal carriage engine tunnel station porter track fare rail",
}
SUBJECT_SENTIMENTS = {"kitchen": "positive", "garden": "neutral", "railway": "negative"}
FIRST_DAY = date(2021, 1, 4)


def import_rows(project, rows, header=("id", "text", "created_at"), **options):
    """Write `rows` to a new CSV file and import it into `project`."""
    path = project.path.with_name(f"rows-{len(project.batches())}.csv")
    return project.import_files(write_csv(path, header, rows), **options)


def store_predictions(project, predicted_labels, task="sentiment", model="starter-quick"):
    """Store `predicted_labels`, keyed by tweet ID, as the predictions of the starter `model`."""
    store = project._store
    label_ids = {label.name: label.id for label in project.task(task).labels}
    rows = [
        (
            tweets.get_tweet_pk(store, tweet_id),
            label_ids.get(label_name),
            0.8,
            None if label_name in label_ids else label_name,
        )
        for tweet_id, label_name in predicted_labels.items()
    ]
    models.save_predictions(store, project.use_model(model).id, rows)


def draw_round(project, size, annotators=("A",), **plan_options):
    """Create a round of `size` tweets and return their IDs."""
    directory = project.path.with_name(f"round-{len(project.rounds())}")
    directory.mkdir()
    handout = project.hand_out(Plan(annotators, size=size, **plan_options), directory)
    with Project.open(handout.shares[0].files[0]) as packet:
        return [row.tweet.id for row in packet.tweets(limit=size).rows]


def import_labels(project, labels, annotator="A"):
    """Import `labels`, keyed by tweet ID, as votes of `annotator`."""
    rows = [
        (tweet_id, project.tweet(tweet_id).tweet.text, label) for tweet_id, label in labels.items()
    ]
    import_rows(project, rows, ("id", "text", annotator), label=annotator)


def add_synthetic_topics(project, tweet_counts=(90, 60, 40), seed=0):
    """Add predicted tweets on three subjects over four weeks, and return the subject of each ID."""
    rng = random.Random(seed)
    rows = []
    subjects = {}
    first_id = project.status().tweets + 1
    for (subject, words), count in zip(SUBJECT_WORDS.items(), tweet_counts, strict=True):
        for _ in range(count):
            tweet_id = str(first_id + len(rows))
            text = f"the {' and the '.join(rng.sample(words.split(), 4))} #{subject}life"
            rows.append((tweet_id, text, FIRST_DAY + timedelta(len(rows) % 28), subject))
            subjects[tweet_id] = subject
    import_rows(project, rows, ("id", "text", "created_at", "subject"))
    store_predictions(
        project, {tweet_id: SUBJECT_SENTIMENTS[subject] for tweet_id, subject in subjects.items()}
    )
    return subjects


def get_values_by_name(chart, field_name="value", group=""):
    """Map the name of each point in `group` to its `field_name` attribute."""
    return {
        point.name: getattr(point, field_name) for point in chart.points if point.group == group
    }
