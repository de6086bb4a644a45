"""Masking of account names, e-mail addresses and people's names."""

import csv
import gzip
import re

import pytest

from tsa_desktop.text.masking import NameMasker, mask_text, remove_identifiers
from tsa_desktop.text.normalization import normalize_mentions

MASKED_TEXTS = {
    "@secret hi": "@user hi",
    "RT@secret: hi": "RT@user: hi",
    "RT@ab: hi": "RT@user: hi",
    "thanks@secret!": "thanks@user!",
    "@one@two @a@b@c": "@user@user @user@user@user",
    "#tag@secret ＠secret": "#tag@user @user",
    "@50cent and @secret.name": "@user and @user",
    "@secret.Next sentence": "@user.Next sentence",
    "@secret@mastodon.social": "@user@user",
    "https://twitter.com/secret/status/1": "https://twitter.com/user/status/1",
    "twitter.com/#!/secret": "twitter.com/#!/user",
    "mobile.Twitter.com/@secret": "mobile.Twitter.com/@user",
    "x.com/secret. fxtwitter.com/secret": "x.com/user. fxtwitter.com/user",
    "twitter.com/intent/user?screen_name=secret": "twitter.com/intent/user?screen_name=user",
    "a.org/?b=1&screen_name=secret&c=2": "a.org/?b=1&screen_name=user&c=2",
    "twitter.com/search?q=from%3Asecret": "twitter.com/search?q=from%3Auser",
    "instagram.com/se.cret/ tiktok.com/@secret": "instagram.com/user/ tiktok.com/@user",
    "facebook.com/profile.php?id=123": "facebook.com/profile.php?id=user",
    "linkedin.com/in/se-cret-1 wa.me/254700": "linkedin.com/in/user wa.me/user",
    "ask u/secret or /u/secret": "ask u/user or /u/user",
    "Write to first.o'last+tag@mail.co.uk.": "Write to (e-mail).",
    "Email:josé@uni-x.es, (b@c.org)": "Email:(e-mail), ((e-mail))",
    "連絡はsecret@mail.jpまで": "連絡は(e-mail)まで",
    "secret@gmail com, secret@exam…": "(e-mail) com, (e-mail)…",
    "secret[at]mail[dot]net": "(e-mail)",
}
UNCHANGED_TEXTS = (
    *("meet @ the park", "Saturday@7pm or @10.30am", "d@mn, amig@s", "%40'ı", "and/or 1/2"),
    *("https://t.co/AbC", "pic.twitter.com/AbC", "netflix.com/title", "x.com/i/web/status/1"),
    *("twitter.com/hashtag/flu", "instagram.com/p/AbC", "menu/lunch", ""),
)


@pytest.mark.parametrize(("text", "expected"), MASKED_TEXTS.items())
def test_mask_text_replaces_account_names_and_addresses(text, expected):
    assert mask_text(text) == expected
    assert mask_text(expected) == expected
    assert "secret" not in remove_identifiers(text)


@pytest.mark.parametrize("text", UNCHANGED_TEXTS)
def test_mask_text_keeps_text_without_identifiers(text):
    assert mask_text(text) == remove_identifiers(text) == text


def test_mask_links_replaces_every_link():
    text = "see HTTP://a.org/b www.secret.org pic.twitter.com/AbC"
    assert mask_text(text, mask_links=True) == "see https://… https://… https://…"


def test_mask_text_leaves_no_address_or_mention_in_real_corpus(data_directory):
    with gzip.open(
        data_directory / "corpora/elearning.csv.gz", "rt", encoding="utf-8", newline=""
    ) as file:
        texts = [row["text"] for row in csv.DictReader(file) if "@" in row["text"]]
    identifier_pattern = re.compile(r"\w@[\w-]+\.[a-z]{2}|@(?!user)[A-Za-z_]\w{2}")
    assert sum(bool(identifier_pattern.search(text)) for text in texts) > 10_000
    assert [text for text in texts if identifier_pattern.search(mask_text(text))] == []


def test_model_text_preparation_matches_release_0_2_0():
    text = "@a RT@b @c@d e@f.org x.com/g pic.twitter.com/h @5pm"
    expected = "@user RT@b @user@d e@f.org x.com/user pic.twitter.com/user @user"
    assert normalize_mentions(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask ANA, or Ana's team", "Ask (annotator), or (annotator)'s team"),
        ("votes_ana2.csv finalAnaSet", "votes_(annotator)2.csv final(annotator)Set"),
        ("jose_nunez, Núñez, Jose\u0301", "(annotator), (annotator), (annotator)"),
        ("Will will decide", "(annotator) will decide"),
        ("请问王伟老师", "请问(annotator)老师"),
        ("A banana analysis of 12 with a label", "A banana analysis of 12 with a label"),
    ],
)
def test_name_masker_replaces_whole_names_and_name_parts(text, expected):
    masker = NameMasker(["Ana", "José Núñez", "Will", "王伟", "A", "12", "Label"], ["label"])
    assert masker.mask_names(text) == expected


def test_name_masker_without_names_changes_nothing():
    assert NameMasker([]).mask_names("any text") == "any text"
