"""Every non-empty label cell is accounted for, and each vote is matched to the right tweet."""

import json

import pytest
from xlsxwriter import Workbook

from tsa_desktop import Project, TsaError, TweetFilter

MISSING_VALUE_MARKERS = ["-", "–", "NA", "N/A", "#N/A", "NaN", "null"]
ID_ONLY_CSV = "id,label\n1,negative\n"


def get_votes_by_text(project, task="sentiment"):
    tweets = [row.tweet for row in project.tweets().rows]
    votes = {tweet.text: project.consensus(tweet.id, task=task).votes for tweet in tweets}
    return {text: sorted(labels.values()) for text, labels in votes.items() if labels}


@pytest.fixture
def colliding_batches(import_content):
    """Import two tweets with the id 1, and return the two batch ids."""
    first_report = import_content("id,text\n1,I love this\n2,Only here\n", "love.csv")
    return first_report.batch, import_content("id,text\n1,I hate this\n", "hate.csv").batch


def test_minus_sign_label_requires_mapping(project, import_content):
    content = "id,text,label\n1,good,+\n2,bad,-\n3,other,\n"
    with pytest.raises(TsaError, match=r'line 3: "-" is not a sentiment label.*--map -=LABEL'):
        import_content(content, label="label", mapping={"+": "positive"})
    assert project.status().tweets == 0
    import_content(content, label="label", mapping={"+": "positive", "-": "negative"})
    assert get_votes_by_text(project) == {"good": ["positive"], "bad": ["negative"]}


def test_plus_and_minus_signs_become_labels_of_new_task(project, import_content):
    import_content("text,label\ngood,+\nbad,-\n", label="label", task="sign")
    assert get_votes_by_text(project, "sign") == {"good": ["+"], "bad": ["-"]}


@pytest.mark.parametrize("marker", MISSING_VALUE_MARKERS)
@pytest.mark.parametrize("task", ["sentiment", "new"])
def test_missing_value_marker_requires_mapping_and_is_counted(import_content, marker, task):
    content = f"text,Ana,Ben\none,positive,{marker}\ntwo,{marker},negative\nthree,,negative\n"
    with pytest.raises(TsaError, match=rf'line 2: "{marker}" \(2 cells\) may be a label'):
        import_content(content, label=["Ana", "Ben"], task=task)
    report = import_content(content, label=["Ana", "Ben"], task=task, mapping={marker: ""})
    assert report.votes == 3
    assert f'no vote was recorded for 2 cells: "{marker}" (2).' in report.notes[0]


def test_missing_value_marker_can_be_mapped_to_label(project, import_content):
    import_content("text,label\none,yes\ntwo,NA\n", label="label", task="new", mapping={"na": "NA"})
    import_content("text,label\nthree,na\n", label="label", task="new")
    assert get_votes_by_text(project, "new") == {"one": ["yes"], "two": ["NA"], "three": ["NA"]}


def test_votes_export_with_marker_like_label_needs_no_mapping(project, import_content):
    import_content("id,text,task,annotator,label\n1,one,new,Ana,NA\n2,two,new,Ana,yes\n")
    assert get_votes_by_text(project, "new") == {"one": ["NA"], "two": ["yes"]}


def test_json_null_is_empty_but_null_string_is_not(import_content):
    rows = [{"text": "one", "label": "pos"}, {"text": "two", "label": None}]
    assert import_content(json.dumps(rows), "a.json", label="label").votes == 1
    rows.append({"text": "three", "label": "null"})
    with pytest.raises(TsaError, match='record 3: "null"'):
        import_content(json.dumps(rows), "a.json", label="label")


def test_excel_error_cell_is_not_treated_as_empty(project, tmp_path):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["text", "one", "two"])
        sheet.write_column("B1", ["label", "positive"])
        sheet.write_formula("B3", "=NA()", None, "#N/A")
    with pytest.raises(TsaError, match=r'row 3: "#N/A".*--map "#N/A="'):
        project.import_files(tmp_path / "a.xlsx", label="label")


def test_ambiguous_id_is_rejected_without_batch(
    project, import_content, colliding_batches, tmp_path
):
    with pytest.raises(TsaError, match=r'line 2: the id "1".*love\.csv.*hate\.csv.*--batch'):
        import_content(ID_ONLY_CSV, label="label")
    assert project.status().votes == 0
    ambiguous = project.preview_import(tmp_path / "tweets.csv", label="label").ambiguous_id
    assert [(candidate.batch, candidate.text) for candidate in ambiguous.candidates] == [
        (colliding_batches[0], "I love this"),
        (colliding_batches[1], "I hate this"),
    ]


@pytest.mark.parametrize(("index", "text"), [(0, "I love this"), (1, "I hate this")])
def test_batch_resolves_ambiguous_id(project, import_content, colliding_batches, index, text):
    import_content(ID_ONLY_CSV, label="label", batch=colliding_batches[index])
    assert get_votes_by_text(project) == {text: ["negative"]}


def test_id_outside_batch_is_reported(project, import_content, colliding_batches):
    report = import_content(ID_ONLY_CSV + "2,positive\n", label="label", batch=colliding_batches[1])
    assert [(problem.line, problem.kept) for problem in report.problems] == [(3, False)]
    assert get_votes_by_text(project) == {"I hate this": ["negative"]}
    with pytest.raises(TsaError, match="has no import 99"):
        import_content(ID_ONLY_CSV, label="label", batch=99)


def test_text_resolves_ambiguous_id(project, import_content, colliding_batches):
    import_content("id,text,label\n1,I hate this,negative\n", label="label")
    assert get_votes_by_text(project) == {"I hate this": ["negative"]}


def test_machine_labels_with_ambiguous_id_require_batch(import_content, colliding_batches):
    with pytest.raises(TsaError, match="--batch"):
        import_content(ID_ONLY_CSV, label="label", machine_labels=True)


def test_exported_ids_match_exactly(project, import_content, colliding_batches, read_tweets):
    import_content(f"id,label\n1,positive\n{read_tweets('id')[-1]},negative\n", label="label")
    assert get_votes_by_text(project) == {"I love this": ["positive"], "I hate this": ["negative"]}


def test_id_of_undone_import_does_not_match_other_tweet(project, import_content, colliding_batches):
    project.undo_import(colliding_batches[0])
    with pytest.raises(TsaError, match="--batch"):
        import_content(ID_ONLY_CSV, label="label")


def test_ambiguous_id_within_one_batch_is_reported(project, import_content):
    import_content("id,text\n1,one\n1,two\n2,three\n2-abcdef,four\n")
    report = import_content(ID_ONLY_CSV + "2,positive\n", label="label")
    assert [problem.reason for problem in report.problems] == [
        "has no text, and its id matches 2 tweets"
    ]
    assert get_votes_by_text(project) == {"three": ["positive"]}


def test_row_without_text_matches_tweet_from_same_file(project, import_content, colliding_batches):
    import_content("id,text,rater,label\n1,I hate this,Ana,neg\n1,,Ben,neg\n", label="label")
    assert get_votes_by_text(project) == {"I hate this": ["negative", "negative"]}


def test_file_order_does_not_resolve_ambiguous_id(project, tmp_path):
    contents = {"a.csv": "id,text\n1,love\n", "b.csv": ID_ONLY_CSV, "c.csv": "id,text\n1,hate\n"}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    report = project.import_files([tmp_path / name for name in contents], label="label")
    assert (report.tweets, report.votes, report.unreadable) == (2, 0, 1)


def test_batch_option_resolves_ambiguous_id_on_command_line(tsa, tmp_path):
    path, source = tmp_path / "study.tsa", tmp_path / "a.csv"
    for content in ("id,text\n1,I love this\n", "id,text\n1,I hate this\n"):
        source.write_text(content)
        batch = tsa("import", path, source)["batch"]
    source.write_text("id,label\n1,-\n")
    arguments = ("import", path, source, "--label", "label", "--map", "-=negative")
    assert "--batch" in tsa(*arguments, fails=True)
    assert tsa(*arguments, "--preview")["ambiguous_id"]["id"] == "1"
    tsa(*arguments, "--batch", batch)
    with Project.open(path) as project:
        assert get_votes_by_text(project) == {"I hate this": ["negative"]}


@pytest.mark.parametrize("id_template", ["{}.0", "{}.00", "'{}", '="{}"'])
def test_spreadsheet_decorated_id_is_normalized(project, import_content, read_tweets, id_template):
    tweet_id = "1360342002961940483"
    import_content(
        f"id\ttext\n{id_template.format(tweet_id)}\tone\n1.5\ttwo\n1.000\tthree\n", "a.tsv"
    )
    assert read_tweets("id") == [tweet_id, "1.5", "1.000"]
    import_content(f"id\tlabel\n{id_template.format(tweet_id)}\tpos\n", "b.tsv", label="label")
    assert get_votes_by_text(project) == {"one": ["positive"]}


def test_stored_id_with_decimal_suffix_is_matched(project, import_content):
    import_content("id,text,sentiment_gold\n483.0,one,\n")
    assert project.tweets(TweetFilter(ids=("483.0",))).total == 1
    assert import_content("id,text\n483.0,one\n").known == 1
    assert import_content("id,label\n483.0,pos\n", label="label").votes == 1
