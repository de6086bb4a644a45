"""Parse tweets from the Twitter APIs v1.1 and v2, account archives, twarc and snscrape."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tsa_desktop.domain.imports import DateOrder
from tsa_desktop.io.readers.json import read_json_document
from tsa_desktop.io.readers.nested import JsonObject, get_object, list_objects
from tsa_desktop.io.sources import Source
from tsa_desktop.text.dates import normalize_date

# The full texts of an archive's long tweets, keyed by timestamp to the second.
LongTexts = Mapping[str | None, list[str]]

_V1_KEYS = {"id_str", "extended_tweet", "retweeted_status", "display_text_range", "truncated"}
_V2_KEYS = {"edit_history_tweet_ids", "author_id", "conversation_id", "public_metrics"}
_V2_KEYS |= {"referenced_tweets", "note_tweet", "__twarc"}
_V2_RESPONSE_KEYS = {"includes", "matching_rules", "__twarc"}
_STREAM_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "disconnect", "warning"}
_APP_LINK_PATTERN = re.compile(r"<a [^>]*>([^<]*)</a>")
_OMITTED_KEY_PATTERN = re.compile(
    r"id|text|full_text|\w*[cC]ontent|date|created_at|timestamp_ms|_\w+|\w+_str|source\w+|url|"
    r"truncated|filter_level|reply_settings|is_quote_status|favorited|retweeted|possibly_\w+"
)


def is_v2_response(record: JsonObject) -> bool:
    """Return whether `record` is an API v2 response, which has its results under "data"."""
    if "data" not in record:
        return "result_count" in get_object(record, "meta")
    first_tweet = next(iter(list_objects(record["data"])), {})
    return (
        not _V2_RESPONSE_KEYS.isdisjoint(record)
        or not _V2_KEYS.isdisjoint(first_tweet)
        or "result_count" in get_object(record, "meta")
    )


def parse_v2_response(response: JsonObject) -> Iterator[JsonObject]:
    """Yield a flat row for each result in `response`. Tweets under "includes" are only context."""
    includes = get_object(response, "includes")
    users = {str(user.get("id")): user for user in list_objects(includes.get("users"))}
    included_tweets = {
        str(tweet.get("id")): tweet for tweet in list_objects(includes.get("tweets"))
    }

    def add_author(tweet: JsonObject) -> JsonObject:
        return {"author": users.get(str(tweet.get("author_id"))), **tweet}

    for tweet in list_objects(response.get("data")):
        references = [
            add_author({**included_tweets.get(str(reference.get("id")), {}), **reference})
            for reference in list_objects(tweet.get("referenced_tweets"))
        ]
        yield from parse_v2_tweet({**add_author(tweet), "referenced_tweets": references})


def is_archive_entry(record: JsonObject) -> bool:
    """Return whether `record` is an entry of an account archive, which wraps a v1.1 tweet."""
    return len(record) == 1 and isinstance(record.get("tweet"), dict)


def parse_archive_entry(entry: JsonObject) -> Iterator[JsonObject]:
    """Yield the tweet in the archive entry `entry` as a flat row."""
    return parse_v1_tweet(entry["tweet"])


def is_snscrape_tweet(record: JsonObject) -> bool:
    """Return whether `record` is a tweet written by snscrape."""
    return "snscrape" in str(record.get("_type")) or "renderedContent" in record


def parse_snscrape_tweet(tweet: JsonObject) -> Iterator[JsonObject]:
    """Yield the snscrape record `tweet` as a flat row."""

    def get_full_text(status: JsonObject) -> str:
        return _get_unescaped_text(status, "rawContent", "content")

    text = get_full_text(tweet)
    original = get_object(tweet, "retweetedTweet")
    if original_text := get_full_text(original):
        text = _expand_retweet(text, get_object(original, "user").get("username"), original_text)
    author = get_object(tweet, "user").get("username")
    yield _build_row(tweet, text, author, get_full_text(get_object(tweet, "quotedTweet")))


def is_v1_tweet(record: JsonObject) -> bool:
    """Return whether `record` is a tweet of API v1.1."""
    return _has_tweet_text(record) and (
        " +0000 " in str(record.get("created_at"))
        or not _V1_KEYS.isdisjoint(record)
        or "screen_name" in get_object(record, "user")
    )


def parse_v1_tweet(tweet: JsonObject) -> Iterator[JsonObject]:
    """Yield the API v1.1 record `tweet` as a flat row."""

    def get_full_text(status: JsonObject) -> str:
        extended_text = _get_unescaped_text(get_object(status, "extended_tweet"), "full_text")
        return extended_text or _get_unescaped_text(status, "full_text", "text")

    text = get_full_text(tweet)
    original = get_object(tweet, "retweeted_status")
    if original_text := get_full_text(original):
        text = _expand_retweet(text, get_object(original, "user").get("screen_name"), original_text)
    author = get_object(tweet, "user").get("screen_name")
    yield _build_row(tweet, text, author, get_full_text(get_object(tweet, "quoted_status")))


def is_v2_tweet(record: JsonObject) -> bool:
    """Return whether `record` is a tweet of API v2."""
    return _has_tweet_text(record) and not _V2_KEYS.isdisjoint(record)


def parse_v2_tweet(tweet: JsonObject) -> Iterator[JsonObject]:
    """Yield the API v2 record `tweet` as a flat row."""

    def get_full_text(status: JsonObject) -> str:
        note_text = _get_unescaped_text(get_object(status, "note_tweet"), "text")
        return note_text or _get_unescaped_text(status, "text")

    references = {
        str(reference.get("type")): reference
        for reference in list_objects(tweet.get("referenced_tweets"))
    }
    text = get_full_text(tweet)
    original = references.get("retweeted", {})
    if original_text := get_full_text(original):
        text = _expand_retweet(text, get_object(original, "author").get("username"), original_text)
    author = get_object(tweet, "author").get("username")
    tweet_with_metrics = {**tweet, **get_object(tweet, "public_metrics")}
    yield _build_row(tweet_with_metrics, text, author, get_full_text(references.get("quoted", {})))


def is_stream_notice(record: JsonObject) -> bool:
    """Return whether `record` is a streaming API control message, such as a deletion notice."""
    return len(record) == 1 and any(
        isinstance(record.get(notice), dict) for notice in _STREAM_NOTICES
    )


def read_long_texts(source: Source) -> LongTexts:
    """Read the full texts of long tweets from the note-tweet.js files that accompany `source`."""
    long_texts: dict[str | None, list[str]] = defaultdict(list)
    for note_source in source.note_sources:
        for entry in read_json_document(note_source, "utf-8"):
            for record in list_objects(entry[1] if isinstance(entry, tuple) else None):
                note = get_object(record, "noteTweet")
                text = _get_unescaped_text(get_object(note, "core"), "text")
                long_texts[_normalize_timestamp(note.get("createdAt"))].append(text)
    return long_texts


def restore_long_text(row: JsonObject, long_texts: LongTexts) -> None:
    """Replace the truncated text of `row` with its full text, if `long_texts` has it.

    An archive links a long text to its tweet only by timestamp.
    """
    if "…" not in row["text"]:
        return
    # A reply starts with mentions, which the long text may lack.
    mentions = re.match(r"(@\w+ )*", row["text"])[0]  # type: ignore[index]
    for long_text in long_texts.get(_normalize_timestamp(row["created_at"]), ()):
        if row["text"].removeprefix(mentions)[:10] in long_text:
            row["text"] = long_text if long_text.startswith(mentions) else mentions + long_text


def _has_tweet_text(record: JsonObject) -> bool:
    return "text" in record or "full_text" in record


def _build_row(tweet: JsonObject, text: str, author: object, quoted_text: str) -> JsonObject:
    extra_fields = {
        key: value
        for key, value in tweet.items()
        if isinstance(value, str | int | float) and not _OMITTED_KEY_PATTERN.fullmatch(key)
    }
    if app_link := _APP_LINK_PATTERN.fullmatch(str(extra_fields.get("source"))):
        extra_fields["source"] = app_link[1]
    return {
        "id": tweet.get("id_str") or tweet.get("id"),
        "text": text,
        "created_at": tweet.get("created_at") or tweet.get("date"),
        "author": author,
        **extra_fields,
        **({"quoted_text": quoted_text} if quoted_text else {}),
    }


def _expand_retweet(truncated_text: str, author: object, original_text: str) -> str:
    """Rebuild a retweet from `original_text`, since the API truncates it at 140 characters."""
    if prefix := re.match(r"RT @\w+: ", truncated_text):
        return prefix[0] + original_text
    return f"RT @{author}: {original_text}" if author else original_text


def _get_unescaped_text(record: JsonObject, *keys: str) -> str:
    """Return the first non-empty value of `keys`, with "&lt;", "&gt;" and "&amp;" unescaped.

    The platform escapes only these three, so "&copy" in a tweet is literal text.
    """
    text = next((record[key] for key in keys if record.get(key)), "")
    return str(text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _normalize_timestamp(timestamp: object) -> str | None:
    return normalize_date(str(timestamp), lambda: DateOrder.MONTH)
