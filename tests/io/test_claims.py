"""Importing fact-checked claims from tables and ClaimReview JSON."""

import json

import pytest

from tests.helpers.claims import FACT_CHECKS, import_fact_checks
from tests.helpers.projects import write_csv
from tsa_desktop import TsaError
from tsa_desktop.domain.veracity import CheckedClaim

REVIEW = {
    "@context": "https://schema.org",
    "@type": "ClaimReview",
    "url": "https://checks.example/moon",
    "claimReviewed": "The moon is made of cheese",
    "datePublished": "2020-05-01",
    "itemReviewed": {"@type": "Claim", "author": {"name": "A mouse"}},
    "author": {"@type": "Organization", "name": "Example Checks"},
    "reviewRating": {"ratingValue": 1, "bestRating": 5, "alternateName": "Mostly false"},
}
SEARCH_RESULT = {
    "text": "The moon is made of cheese",
    "claimant": "A mouse",
    "claimReview": [
        {
            "publisher": {"name": "Example Checks", "site": "checks.example"},
            "url": "https://checks.example/moon",
            "reviewDate": "2020-05-01",
            "textualRating": "Mostly false",
        }
    ],
}


def import_claims_json(project, content, **options):
    path = project.path.with_name("checks.json")
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return project.import_claims(path, **options)


def test_claims_table_keeps_verdict_text_and_maps_label(project):
    assert import_fact_checks(project).added == 3
    assert [(claim.text, claim.verdict, claim.link) for claim in project.claims()] == FACT_CHECKS
    assert [claim.label for claim in project.claims()] == ["false", "false", "true"]
    second_report = import_fact_checks(project)
    assert (second_report.added, second_report.known) == (0, 3)
    assert project.remove_claims("checks.csv") == 3
    assert project.claim_files() == {}


@pytest.mark.parametrize(
    "content",
    [
        REVIEW,
        [REVIEW],
        json.dumps(REVIEW) + "\n" + json.dumps(REVIEW),
        {"@graph": [{"@type": "WebPage", "name": "A page"}, REVIEW]},
        {"@type": "DataFeed", "dataFeedElement": [{"item": None}, {"item": [REVIEW]}]},
        REVIEW | {"author": [REVIEW["author"]], "reviewRating": [REVIEW["reviewRating"]]},
        {"claims": [SEARCH_RESULT], "nextPageToken": "x"},
    ],
)
def test_claim_review_is_read_from_any_wrapper(project, content):
    import_claims_json(project, content)
    assert project.claims() == (
        CheckedClaim(
            "The moon is made of cheese",
            "Mostly false",
            "partially false",
            "https://checks.example/moon",
            "Example Checks",
            "2020-05-01",
        ),
    )


def test_numeric_rating_has_no_label_until_mapped(project):
    numeric_review = REVIEW | {"reviewRating": {"ratingValue": "1"}}
    assert import_claims_json(project, numeric_review).unclear == {"1 of 5": 1}
    assert project.claims()[0].label is None
    import_claims_json(project, numeric_review, mapping={"1 of 5": "false"})
    assert [claim.label for claim in project.claims()] == ["false"]


def test_rows_without_claim_or_verdict_are_reported(project, tmp_path):
    rows = [("Cats fly", "false"), ("", "true"), ("Dogs bark", "")]
    report = project.import_claims(write_csv(tmp_path / "a.csv", ["text", "label"], rows))
    assert report.skipped == ("a.csv, line 3 has no claim", "a.csv, line 4 has no verdict")


def test_unrecognized_verdict_column_requires_label_option(project, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "found"], [("Cats can fly", "false")])
    with pytest.raises(TsaError, match=r"--label: one of text, found\. Nothing was imported"):
        project.import_claims(path)
    assert project.import_claims(path, label="found").added == 1


def test_truncated_json_imports_no_claims(project):
    with pytest.raises(TsaError, match="invalid or truncated"):
        import_claims_json(project, json.dumps([REVIEW, REVIEW], indent=1)[:-30])
    assert project.claims() == ()


@pytest.mark.parametrize(
    ("link", "expected_url"),
    [
        ("who.int", "https://who.int"),
        ("http://a.example/x?y=1", "http://a.example/x?y=1"),
        ("file:///notes.txt", None),
        ("javascript:alert(1)", None),
        ("", None),
    ],
)
def test_claim_link_is_limited_to_web_urls(link, expected_url):
    assert CheckedClaim("A claim", "false", link=link).url == expected_url


def test_coaid_table_imports_without_options(project, data_directory):
    report = project.import_claims(data_directory / "veracity" / "coaid.csv")
    assert (report.added + report.known, report.skipped, report.unclear) == (5690, (), {})
