"""Unlabelled texts for distillation: tweets with emoji, and augmented clauses.

The labelled tweets are long, have no emoji and date from before 2016. These texts cover the rest.
"""

import random
import re
from pathlib import Path

import corpus
import emoji
import pandas as pd

from tsa_desktop.text.normalization import fix_mojibake, normalize_for_encoder

# The number of tweets with emoji to take from each corpus.
EMOJI_TWEET_QUOTAS = {
    "elearning.csv.gz": 4_000,
    "hate-speech.csv": 1_500,
    "covidsenti-a.csv": 500,
    "covidsenti-b.csv": 500,
    "covidsenti-c.csv": 500,
    "vaccination-tweets.csv": 500,
}
MAX_TEXT_LENGTH = 220
PLAIN_CLAUSE_COUNT = 9_000
NEGATION_PAIR_COUNT = 2_000
UPPERCASE_CLAUSE_COUNT = 2_500
EMOJI_CLAUSE_COUNT = 7_000

# The first pass sees no emoji, but learns emoticons from the human labels. It therefore labels each
# text with its emoji replaced by these glosses, and the second pass learns those predictions for
# the original text. The table is model-labelled.
EMOJI_BY_GLOSS = {
    ":) :)": "🙂😊☺😌😇😉😋😎🤗🤓😺🌞🌈🌸🌹🌻💐✨🌟⭐💫✌🤞🤝😜😝😛",
    "happy :)": "😀😃😄😁😸🤑🕺💃",
    "love it": "😍🥰😘😻🤩❤♥❣💕💖💗💓💞💘💝💙💚💛💜🧡🤍🤎🫶😚😙",
    "great!": "🎉🎊🥳🙌🥂🍾🏆🥇🎈",
    "nice!": "👍👏👌💪💯",
    "lol :D": "😂🤣😆😹",
    "heh": "😅😏🤭🤪",
    "hmm": "🤔🧐🤨🤷",
    "omg": "😮😯😲😳🤯",
    "yikes :(": "😬😱😨😰😧😦🥴😵",
    "hmm :(": "😕😐😑🙃🫤😟",
    "sad :(": "🙁☹😞😔😢😥😓😿🤒🤕🥲",
    "omg :(": "😭",
    "so sad :(": "💔",
    "ugh :(": "🙄😒😩😫😣😖🤦😪😤",
    "that sucks": "👎💩",
    "disgusting": "🤮🤢",
    "so angry :(": "😡😠🤬👿😾💢🖕",
}
_GLOSS_BY_EMOJI = {symbol: gloss for gloss, symbols in EMOJI_BY_GLOSS.items() for symbol in symbols}
_CLAUSE_BOUNDARY_PATTERN = re.compile(r"(?<=[.!?])\s+|[,;:]\s+|\s+(?:but|and|because|-)\s+|@user|#")
_CLAUSE_PATTERN = re.compile(r"[A-Za-z][A-Za-z' ]+[.!?]*")
_NEGATION_RULES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r" (?:not|never)\b|(?<!ca)(?<!wo)(?<!ai)n't\b", ""),
        (r"\b(I|we|they) (love|like|hate|enjoy|miss|feel|want|trust|support)\b", r"\1 don't \2"),
        (r"\b(is|was|are|were) (?=so|very|really|a\b|the\b)", r"\1n't "),
        (r"\b(is|was|are|were|am|I'm|it's|that's|you're|will) ", r"\1 not "),
    )
]


def build_distillation_texts(data_directory: Path) -> list[str]:
    """Return the raw distillation texts. The result is deterministic."""
    tweets = _load_short_tweets(data_directory)
    has_emoji = tweets["text"].map(lambda text: emoji.emoji_count(fix_mojibake(text)) > 0)
    emoji_tweets = [
        text
        for source, quota in EMOJI_TWEET_QUOTAS.items()
        for text in tweets["text"][(tweets["source"] == source) & has_emoji][:quota]
    ]
    rng = random.Random(corpus.SEED)
    clauses = extract_clauses(data_directory, rng)
    plain_clauses, symbols = clauses[:PLAIN_CLAUSE_COUNT], list(_GLOSS_BY_EMOJI)
    uppercase_clauses = [
        clause.upper() for clause in rng.sample(plain_clauses, UPPERCASE_CLAUSE_COUNT)
    ]
    emoji_groups = list(EMOJI_BY_GLOSS.values())
    emoji_clauses = [
        f"{clause} {rng.choice(rng.choice(emoji_groups)) * rng.choice((1, 1, 1, 2))}"
        for clause in rng.sample(plain_clauses, EMOJI_CLAUSE_COUNT)
    ]
    return [
        *emoji_tweets,
        *plain_clauses,
        *build_negation_pairs(clauses, NEGATION_PAIR_COUNT),
        *uppercase_clauses,
        *emoji_clauses,
        *symbols * 3,
        *[""] * 10,
    ]


def extract_clauses(data_directory: Path, rng: random.Random) -> list[str]:
    """Return the distinct short clauses of real tweets, shuffled by `rng`."""
    labelled_texts = (
        corpus.load_labelled_split(data_directory).train["text"].map(normalize_for_encoder)
    )
    texts = [*labelled_texts, *_load_short_tweets(data_directory)["normalized"][:60_000]]
    parts = (part.strip(' "') for text in texts for part in _CLAUSE_BOUNDARY_PATTERN.split(text))
    clauses = sorted(
        {part for part in parts if _CLAUSE_PATTERN.fullmatch(part) and part.count(" ") < 9}
    )
    rng.shuffle(clauses)
    return clauses


def build_negation_pairs(texts: list[str], pair_count: int) -> list[str]:
    """Return up to `pair_count` of `texts`, each followed by its negation."""
    pairs = [
        (text, negated_text) for text in texts if (negated_text := toggle_negation(text)) != text
    ]
    return [text for pair in pairs[:pair_count] for text in pair]


def toggle_negation(clause: str) -> str:
    """Remove or insert a negation in `clause`, or return it unchanged if no rule matches."""
    for pattern, replacement in _NEGATION_RULES:
        if pattern.search(clause):
            return pattern.sub(replacement, clause, count=1)
    return clause


def replace_emoji_with_glosses(text: str) -> str:
    """Return normalized `text` with each emoji replaced by its gloss, or removed if it has none."""
    return normalize_for_encoder(
        emoji.replace_emoji(
            fix_mojibake(text), lambda symbol, _: f" {_GLOSS_BY_EMOJI.get(symbol[0], '')} "
        )
    )


def _load_short_tweets(data_directory: Path) -> pd.DataFrame:
    tweets = corpus.load_unlabelled_tweets(data_directory)
    return tweets[tweets["normalized"].str.len() <= MAX_TEXT_LENGTH]
