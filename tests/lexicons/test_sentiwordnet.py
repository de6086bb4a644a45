"""SentiWordNet scoring with part-of-speech tags and valence shifters."""

import pytest

from tsa_desktop.lexicons.sentiwordnet import compute_sentiwordnet_score

# Positive minus negative score in SentiWordNet 3.0, averaged with weight 1/n for sense n.
GOOD, BAD, LOVE_VERB, LOVE_NOUN, HATE_VERB, LIKE_VERB = 0.634, -0.571, 0.610, 0.374, -0.75, 0.38


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", 0),
        ("a table", 0),
        ("a good table", GOOD),
        ("good and bad", (GOOD + BAD) / 2),
        ("I love it", LOVE_VERB),
        ("my love", LOVE_NOUN),
        ("I really like it", LIKE_VERB * 1.5),
        ("it is like a table", 0),
        ("she hates it", HATE_VERB),
        ("not good", GOOD * -0.75),
        ("I don’t love it", LOVE_VERB * -0.75),
        ("not a very good table", GOOD * 1.5 * -0.75),
        ("no, good", GOOD),
        ("not on the table is good", GOOD),
        ("slightly bad", BAD / 2),
        ("good but bad", (GOOD * 0.5 + BAD * 1.5) / 2),
        ("Good. But bad. Good", (GOOD + BAD * 1.5 + GOOD) / 3),
        ("but I really hate it", -1),
        ("#GoodTable @bad https://example.org/bad", GOOD),
    ],
)
def test_score_is_mean_of_shifted_polarities(text, expected):
    assert compute_sentiwordnet_score(text) == pytest.approx(expected, abs=1e-4)
