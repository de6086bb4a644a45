"""A file format or JSON schema is supported by adding one registry entry."""

import json

from tsa_desktop.io.readers import records, registry
from tsa_desktop.io.tables import Table


def test_registered_reader_imports_its_format(import_content, read_tweets, monkeypatch):
    def has_signature(source, options):
        return source.read_head(5) == b"POSTS"

    def read_posts(source, options):
        texts = source.read_head(source.size).decode().split("\0")[1:]
        rows = [(number, {"text": text}) for number, text in enumerate(texts, 1)]
        return [Table(source, source.name, ("text",), lambda: iter(rows))]

    reader = registry.Reader("posts", has_signature, read_posts)
    monkeypatch.setattr(registry, "READERS", (reader, *registry.READERS))
    import_content(b"POSTS\0first\0second", "a.bin")
    assert read_tweets("text") == ["first", "second"]


def test_registered_adapter_parses_records_in_container(import_content, read_tweets, monkeypatch):
    def parse_post(post):
        yield {"id": post["uri"], "text": post["text"].upper(), "created_at": None, "author": "ana"}

    adapter = records.RecordAdapter("posts", lambda record: "uri" in record, parse_post)
    monkeypatch.setattr(records, "RECORD_ADAPTERS", (*records.RECORD_ADAPTERS, adapter))
    import_content(json.dumps({"posts": [{"uri": "p1", "text": "first"}]}), "a.json")
    assert read_tweets("id", "text", "author") == [("p1", "FIRST", "ana")]
