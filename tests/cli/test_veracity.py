"""Tests for the fact check and triage commands."""

from tests.helpers.claims import FACT_CHECKS, GARLIC_CLAIM, add_claim_tweets
from tests.helpers.projects import write_csv


def test_fact_checks_flag_tweets_for_triage_and_packets(tsa, project, tmp_path):
    add_claim_tweets(project)
    path, claims_path = (
        project.path,
        write_csv(tmp_path / "c.csv", ["says", "rating", "url"], FACT_CHECKS),
    )
    assert "--text" in tsa("claims-import", path, claims_path, fails=True)
    assert tsa("claims-import", path, claims_path, "--text", "says")["added"] == 3
    assert tsa("claims", path) == {"files": {"c.csv": 3}}
    match = tsa("evidence", path, "--tweet", "7")["matches"][0]
    assert (match["claim"]["text"], match["stance"]) == (GARLIC_CLAIM, "may deny it")
    assert tsa("explain", path, "--tweet", "7", "--task", "veracity")["ground"] == "denial"
    assert [group["repeats"] for group in tsa("triage", path)["groups"]] == [4, 2]
    tsa("predict", path, "--model", "starter-quick")
    assert sum(map(sum, tsa("cross-table", path)["counts"])) == 13
    flagged_args = ("--task", "veracity", "--order", "flagged", "--size", 3)
    tsa("packets", path, "--annotators", "Ana", "--out", tmp_path / "out", *flagged_args)
    assert tsa("status", tmp_path / "out" / "Ana.tsapack")["tweets"] == 3
    assert tsa("claims", path, "--remove", "c.csv") == {"files": {}}
