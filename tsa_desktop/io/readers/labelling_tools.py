"""Parse the exports of Label Studio, Prodigy and doccano into one row per annotation."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tsa_desktop.io.readers.nested import JsonObject, get_object, list_objects

ANNOTATOR_FIELD = "annotator"


@dataclass(frozen=True)
class Annotation:
    """A tweet's fields, and the labels that one annotator chose for each question."""

    tweet: JsonObject
    choices: dict[str, list[object]] = field(default_factory=dict)


def is_label_studio_task(record: JsonObject) -> bool:
    """Return whether `record` is a task in a Label Studio export."""
    has_annotation_key = (
        "annotations" in record or "completions" in record or "predictions" in record
    )
    return has_annotation_key and isinstance(record.get("data"), dict)


def parse_label_studio_task(task: JsonObject) -> Iterator[Annotation]:
    """Yield each completed annotation of `task`, or the unlabelled tweet if there is none.

    Cancelled annotations, drafts and model predictions are not votes.
    """
    tweet = {"id": task.get("id"), **task["data"]}
    annotations = list_objects(task.get("annotations") or task.get("completions"))
    completed_annotations = [
        annotation
        for annotation in annotations
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    for annotation in completed_annotations:
        choices: dict[str, list[object]] = {}
        for result in list_objects(annotation.get("result")):
            value = get_object(result, "value")
            selection = value.get("choices", value.get("rating"))
            # A choice with offsets labels a span, not the whole tweet.
            if selection is not None and "start" not in value:
                question = str(result.get("from_name", "label")).strip()
                question_labels = choices.setdefault(question, [])
                question_labels += selection if isinstance(selection, list) else [selection]
        yield Annotation(
            {**tweet, ANNOTATOR_FIELD: _format_label_studio_user(annotation.get("completed_by"))},
            choices,
        )
    if not completed_annotations:
        yield Annotation(tweet)


def _format_label_studio_user(user: object) -> str:
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    return user if isinstance(user, str) else f"Label Studio user {user or ''}"


def is_prodigy_task(record: JsonObject) -> bool:
    """Return whether `record` is an answered task in a Prodigy export."""
    prodigy_keys = {"_input_hash", "_task_hash", "_session_id", "_annotator_id", "accept", "label"}
    has_answer = record.get("answer") in ("accept", "reject", "ignore")
    return has_answer and bool(prodigy_keys & record.keys())


def parse_prodigy_task(task: JsonObject) -> Iterator[Annotation]:
    """Yield the annotation in `task`.

    Only an accepted answer is a vote, since a rejection says only which label does not apply.
    """
    selection = task.get("accept", task.get("label")) if task["answer"] == "accept" else None
    if selection is None:
        selection = []
    labels = selection if isinstance(selection, list) else [selection]
    # An option with a numeric id has its name under "text".
    option_names = {
        str(option.get("id")): option.get("text") for option in list_objects(task.get("options"))
    }
    labels = [
        (option_names.get(str(label)) or label) if isinstance(label, int) else label
        for label in labels
    ]
    reserved_keys = ("answer", "accept", "label", "options", "config", "meta", "tokens", "spans")
    tweet = {
        key: value
        for key, value in task.items()
        if not key.startswith("_") and key not in reserved_keys
    }
    annotator_name = task.get("_annotator_id") or task.get("_session_id") or "Prodigy user"
    yield Annotation(
        {**get_object(task, "meta"), **tweet, ANNOTATOR_FIELD: annotator_name}, {"label": labels}
    )


def is_doccano_example(record: JsonObject) -> bool:
    """Return whether `record` is a text classification example in a doccano export."""
    labels = record.get("label")
    has_label_names = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    return (
        has_label_names
        and "id" in record
        and ("text" in record or isinstance(record.get("data"), str))
    )


def parse_doccano_example(example: JsonObject) -> Iterator[Annotation]:
    """Yield the annotation in `example`, whose annotator is given by the file name.

    doccano releases before 1.8 store the text under "data".
    """
    tweet = {key: value for key, value in example.items() if key not in ("label", "data")}
    yield Annotation({"text": example.get("data"), **tweet}, {"label": example["label"]})
