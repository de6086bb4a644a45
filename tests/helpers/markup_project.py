"""A test project with markup in every text and name, and data from every workflow step."""

import random
from datetime import date, timedelta

from tests.helpers.analysis import SUBJECT_WORDS, import_rows, store_predictions
from tests.helpers.annotators import read_packet_tweet_ids
from tests.helpers.claims import FACT_CHECKS
from tests.helpers.projects import write_csv
from tsa_desktop import Plan, Project, TopicSettings, TweetFilter

# HTML, a menu mnemonic, mathtext, quotes, search operators, NUL and right-to-left scripts.
HTML_MARKUP = "<b>r&d</b>"
SPECIAL_TEXT = f"={HTML_MARKUP} $\\x{{$ \"q' not* \0 שלום \u202eمرحبا"
MARKUP_TASK = f"{SPECIAL_TEXT} task"
MARKUP_LABELS = tuple(f"{SPECIAL_TEXT} {subject}" for subject in SUBJECT_WORDS)
MARKUP_FIELD = f"{SPECIAL_TEXT} field"
# Limited to characters that every operating system allows in a file name.
MARKUP_FILE_STEM = "r&d &amp; $x$ 'q' שלום"
MARKUP_TWEET_COUNT = 60


def populate_markup_project(project):
    """Populate `project`, and return the paths of a packet and a labelled file next to it."""
    rng, directory, rows = random.Random(0), project.path.parent, []
    for number in range(MARKUP_TWEET_COUNT):
        words = rng.sample(list(SUBJECT_WORDS.values())[number % 3].split(), 4)
        suffix = "zebra" if number % 2 else ""
        text = f"{SPECIAL_TEXT} the {' and the '.join(words)} #r&d flu &lt;i&gt; {suffix}"
        day = date(2021, 1, 4) + timedelta(number % 20)
        rows.append(
            (f"{HTML_MARKUP}{number}", text, day, SPECIAL_TEXT, f"{SPECIAL_TEXT} {number % 2}")
        )
    import_rows(project, rows, ("id", "text", "created_at", "author", MARKUP_FIELD))
    project.add_task(MARKUP_TASK, MARKUP_LABELS, guidelines=f"# {SPECIAL_TEXT}\n\n{SPECIAL_TEXT}")
    annotators = (f"{SPECIAL_TEXT} a", f"{SPECIAL_TEXT} b")
    plan = Plan(
        annotators,
        size=45,
        tasks=(MARKUP_TASK,),
        fields=(MARKUP_FIELD,),
        name=f"{SPECIAL_TEXT} round",
    )
    packet_paths = [
        assignment.files[0] for assignment in project.hand_out(plan, directory / "out").shares
    ]
    for annotator_index, path in enumerate(packet_paths):
        with Project.open(path) as packet:
            for index, tweet_id in enumerate(sorted(read_packet_tweet_ids(path))):
                label_offset = annotator_index and index < 3
                packet.vote(
                    tweet_id,
                    MARKUP_LABELS[(int(tweet_id.removeprefix(HTML_MARKUP)) + label_offset) % 3],
                    task=MARKUP_TASK,
                )
            packet.flag(tweet_id, SPECIAL_TEXT, task=MARKUP_TASK)
    project.merge(packet_paths)
    with Project.open(packet_paths[0]) as packet:
        packet.vote(
            tweet_id,
            MARKUP_LABELS[(int(tweet_id.removeprefix(HTML_MARKUP)) + 1) % 3],
            task=MARKUP_TASK,
        )
    for rule in ("majority", "dawid-skene"):
        project.freeze(f"{SPECIAL_TEXT} {rule}", task=MARKUP_TASK, rule=rule)
    project.train(MARKUP_TASK, method="tfidf", name=f"{SPECIAL_TEXT} model", lexicons=False)
    project.predict(MARKUP_TASK)
    project.compare(["tfidf"], task=MARKUP_TASK, name=f"{SPECIAL_TEXT} comparison")
    store_predictions(project, {row[0]: "positive" for row in rows})
    store_predictions(project, {row[0]: "false" for row in rows}, "veracity", "starter-veracity")
    project.score()
    lexicon_path = write_csv(
        directory / f"{MARKUP_FILE_STEM} terms.csv", ("term", "score"), [(HTML_MARKUP, 0.5)]
    )
    project.import_lexicon(lexicon_path, f"{SPECIAL_TEXT} lexicon")
    claim_rows = [
        (f"{SPECIAL_TEXT} {claim}", *other_columns) for claim, *other_columns in FACT_CHECKS
    ]
    project.import_claims(
        write_csv(directory / f"{MARKUP_FILE_STEM} 2.csv", ("claim", "verdict", "url"), claim_rows)
    )
    project.find_topics(TopicSettings(counts=(2, 3), phrases=False, spam=True))
    project.name_topic(1, SPECIAL_TEXT, theme=SPECIAL_TEXT)
    project.set_groups(
        f"{SPECIAL_TEXT} groups",
        {SPECIAL_TEXT: "oven, flour, sugar", "other": "tulip, fern, train"},
    )
    project.exclude(TweetFilter(ids=(rows[-1][0],)), SPECIAL_TEXT)
    labelled_rows = [
        (f"{SPECIAL_TEXT} oven {index}", MARKUP_LABELS[index % 3], SPECIAL_TEXT)
        for index in range(6)
    ]
    return packet_paths[0], write_csv(
        directory / f"{MARKUP_FILE_STEM}.csv", ("text", "label", MARKUP_FIELD), labelled_rows
    )
