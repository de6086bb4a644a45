"""No masked output contains an account name, an e-mail address or an annotator's name."""

import re
from pathlib import Path
from zipfile import ZipFile

import pytest
from pypdf import PdfReader

from tests.annotation.test_excel_packets import save_edited_copy
from tests.helpers.analysis import add_synthetic_topics, import_rows
from tests.helpers.annotators import distribute_packets, get_counted_votes, read_packet_tweet_ids
from tests.helpers.projects import add_tweets
from tsa_desktop import TopicSettings, TsaError, TweetFilter, View

IDENTIFIERS = (
    "RT@secreta thanks@secretb @one@secretc twitter.com/#!/secretd "
    "twitter.com/intent/user?screen_name=secrete secretf@secretg.org instagram.com/secreth"
)


def find_leaks(text):
    text = re.sub(r"base64,[^\"]+", "", text)
    return re.findall(r"(?i).{0,30}(?:secret|zelda|quimby).{0,30}", text)


@pytest.fixture
def project_with_names(project):
    rows = [
        (str(number), f"oven {number} {IDENTIFIERS}", IDENTIFIERS, "secreti")
        for number in range(1, 4)
    ]
    import_rows(project, rows, ("id", "text", "quoted_text", "retweeted_screen_name"))
    project.vote("1", "positive", annotator="Zelda Quimby")
    project.vote("3", "neutral", annotator="Zelda Quimby")
    project.exclude(TweetFilter(ids=("3",)), "Zelda says @secretj is a bot")
    return project


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize("share", ["masked", "ids"])
def test_shared_export_has_no_names(project_with_names, tmp_path, votes, share):
    text = project_with_names.export(
        tmp_path / "out.jsonl", votes=votes, share=share
    ).path.read_text("utf-8")
    assert find_leaks(text) == []
    assert ("RT@user thanks@user" in text) == (share == "masked")


def test_masked_packets_have_no_names_and_merge(project_with_names):
    fields = ("quoted_text", "retweeted_screen_name")
    workbook_path = distribute_packets(
        project_with_names, "Ben", mask=True, excel=True, fields=fields
    )["Ben"]
    packet = workbook_path.with_suffix(".tsapack")
    with ZipFile(workbook_path) as archive:
        contents = [packet.read_bytes(), *map(archive.read, archive.namelist())]
    assert find_leaks(b"".join(contents).decode("latin-1")) == []
    assert "2" in read_packet_tweet_ids(packet)
    project_with_names.merge(save_edited_copy(workbook_path, "filled.xlsx", {"2": "negative"}))
    assert get_counted_votes(project_with_names)["2", "Ben"] == "negative"


def test_masked_packets_have_no_names_in_practice_notes(project):
    add_tweets(project, ["@quaxworthy thanks a lot", "The oven is broken"])
    project.rule("1", "negative", note="It is sarcasm toward @quaxworthy.")
    workbook_path = distribute_packets(project, "Ben", mask=True, excel=True, practice=1)["Ben"]
    with ZipFile(workbook_path) as archive:
        workbook_bytes = b"".join(map(archive.read, archive.namelist()))
    for contents in (workbook_bytes, workbook_path.with_suffix(".tsapack").read_bytes()):
        assert b"It is sarcasm toward @user." in contents
        assert b"quaxworthy" not in contents


def test_excel_packet_masked_by_release_0_2_0_merges(project):
    def restore_old_text(rows):
        return [[old_text if "thanks" in str(cell) else cell for cell in row] for row in rows]

    old_text = "@user thanks@bob me@mail.org"
    add_tweets(project, ["@ann thanks@bob me@mail.org"])
    workbook_path = distribute_packets(project, "Ben", mask=True, excel=True)["Ben"]
    project.merge(
        save_edited_copy(
            workbook_path, "filled.xlsx", {"1": "negative"}, transform=restore_old_text
        )
    )
    assert get_counted_votes(project) == {("1", "Ben"): "negative"}


@pytest.mark.parametrize("kind", ["words", "cloud", "raw-cloud"])
def test_word_charts_have_no_names(project_with_names, kind):
    words = project_with_names.chart(View(kind)).names
    assert "oven" in words
    assert find_leaks(" ".join(words)) == []


def test_anonymized_data_sheet_masks_names_in_user_input(project_with_names, tmp_path):
    project_with_names.set_guidelines("When in doubt, ask Zelda (secretk@mail.org).")
    project_with_names.freeze("quimby-final")
    export_result = project_with_names.export_gold(tmp_path / "gold.csv", texts=False, names=False)
    text = Path(export_result.data_sheet).read_text("utf-8")
    assert export_result.name == "quimby-final"
    assert "ask (annotator) ((e-mail))." in text
    assert find_leaks(text) == []


def test_default_report_masks_names_in_all_user_input(project, tmp_path):
    subjects = add_synthetic_topics(project, tweet_counts=(30, 20, 20))
    rows = [
        (f"x{index}", f"oven flour whisk {index} {IDENTIFIERS}", checked_by)
        for index, checked_by in enumerate(("Zelda", "@secretl", "@secretm") * 4)
    ]
    import_rows(project, rows, ("id", "text", "checked by"))
    for tweet_id, subject in subjects.items():
        label = "positive" if subject == "kitchen" else "negative"
        project.vote(tweet_id, label, annotator="Zelda Quimby")
    project.vote("1", "positive", annotator="Monroe")
    project.exclude(TweetFilter(ids=("2",)), "spam, says Zelda")
    project.set_guidelines("# Zelda's rules\n\nA joke is neutral. Ask **quimby** or Monroe.")
    project.freeze("ZeldaFinal")
    project.train(method="logistic", gold="ZeldaFinal", name="zelda_model")
    project.predict()
    project.set_stop_words(["quimby"])
    project.find_topics(TopicSettings(counts=(2,), phrases=False))
    project.name_topic(1, "Zelda's pick", theme="For Quimby")
    project.set_groups("zelda groups", {"Quimby one": "oven, zelda", "Quimby two": "tulip"})
    options = {"title": "Study by Zelda", "fields": ["checked by"]}

    html = project.report(tmp_path / "r.html", **options).read_text("utf-8")
    assert find_leaks(html) == []
    assert "A joke is neutral. Ask (annotator) or (annotator)." in html
    assert "(Monroe et al. 2008)" in html
    assert "@user-2" in html
    pages = PdfReader(project.report(tmp_path / "r.pdf", **options)).pages
    assert find_leaks(" ".join(page.extract_text() for page in pages)) == []
    html = project.report(tmp_path / "names.html", names=True, **options).read_text("utf-8")
    for expected in ("Study by Zelda", "ZeldaFinal", "zelda_model", "Ask quimby or Monroe."):
        assert expected in html


def test_anonymized_report_rejects_account_name_field(project_with_names, tmp_path):
    with pytest.raises(TsaError, match=r'"retweeted_screen_name".*shows their names'):
        project_with_names.report(tmp_path / "r.html", fields=["retweeted_screen_name"])
