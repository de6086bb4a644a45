"""Conventional column names for each role, in normalized form and in order of priority."""

import re
import unicodedata
from collections.abc import Sequence

TEXT_COLUMNS = (
    *("fulltext", "tweettext", "text", "originaltweet", "tweet", "tweets", "rawcontent"),
    *("content", "tweetcontent", "texts", "sentimenttext", "posttext", "body", "message", "post"),
    *("sentence", "comment", "statement", "claim", "review", "texte", "texto", "testo", "tekst"),
)
ID_COLUMNS = (
    *("tweetid", "idstr", "statusid", "id", "postid", "textid", "itemid", "messageid"),
    *("tweetidstr", "idtweet", "unitid"),
)
DATE_COLUMNS = (
    *("createdat", "tweetcreatedat", "tweetcreated", "datetime", "date", "tweetdate", "tweetat"),
    *("timestamp", "created", "tweettime", "time", "postedat", "publishedat", "published"),
    *("dateposted", "createddate", "datum", "fecha"),
)
AUTHOR_COLUMNS = (
    *("author", "authorusername", "userscreenname", "screenname", "username", "userusername"),
    *("handle", "user", "authorname", "fromuser", "authorid", "userid"),
)
LABEL_COLUMNS = (
    "label",
    "sentiment",
    "labels",
    "class",
    "polarity",
    "veracity",
    "category",
    "target",
)
ANNOTATOR_COLUMNS = (
    *("annotator", "annotatorname", "annotatorid", "rater", "raterid", "coder", "coderid"),
    *("worker", "workerid", "labeller", "labeler"),
)
KNOWN_COLUMNS = frozenset(
    (*TEXT_COLUMNS, *ID_COLUMNS, *DATE_COLUMNS, *AUTHOR_COLUMNS, *LABEL_COLUMNS, *ANNOTATOR_COLUMNS)
)
# An export has a column named TASK_SUFFIX for each task and each of these suffixes.
RESULT_SUFFIXES = ("gold", "predicted", "confidence")

_NON_ALPHANUMERIC_PATTERN = re.compile(r"[\W_]+")
_RESULT_COLUMN_PATTERN = re.compile(rf"(?s).+_({'|'.join(RESULT_SUFFIXES)})")


def normalize_column_name(name: str) -> str:
    """Casefold `name` and drop punctuation, so that "Tweet ID", "tweet_id" and "tweetId" match."""
    return _NON_ALPHANUMERIC_PATTERN.sub("", unicodedata.normalize("NFKC", name).casefold())


def is_known_column(cell: str) -> bool:
    """Return whether `cell` is a conventional column name. "#text" and "@user" are not."""
    return (
        len(cell) < 30
        and not cell.lstrip().startswith(("#", "@"))
        and normalize_column_name(cell) in KNOWN_COLUMNS
    )


def is_native_export(header: Sequence[str]) -> bool:
    """Return whether `header` belongs to a file that this application exported."""
    if list(header[:1]) != ["id"]:
        return False
    is_score_export = list(header) == ["id", "text", "score", "reading"]
    return (
        is_score_export or is_votes_export(header) or any(name.endswith("_gold") for name in header)
    )


def is_votes_export(header: Sequence[str]) -> bool:
    """Return whether `header` belongs to this application's export of votes."""
    return [name for name in header if name != "text"][:4] == ["id", "task", "annotator", "label"]


def is_result_column(name: str) -> bool:
    """Return whether `name` is an exported gold label, prediction or confidence column."""
    return bool(_RESULT_COLUMN_PATTERN.fullmatch(name))
