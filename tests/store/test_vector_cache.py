"""Eviction and corruption handling in the vector cache."""

import pytest

from tsa_desktop.store import caches
from tsa_desktop.store.caches import cache_vectors, read_cached_vectors


@pytest.fixture(autouse=True)
def cache_path(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_HOME", str(tmp_path))
    return tmp_path / "cache" / "vectors.sqlite"


def test_vector_cache_evicts_oldest_entries(cache_path, monkeypatch):
    monkeypatch.setattr(caches, "MAX_VECTOR_CACHE_BYTES", 200_000)
    keys = [b"%d" % number for number in range(1000)]
    for start in range(0, 1000, 10):
        cache_vectors(dict.fromkeys(keys[start : start + 10], bytes(1000)))
    assert list(read_cached_vectors([keys[0], keys[-1]])) == [keys[-1]]
    assert cache_path.stat().st_size < 300_000


def test_corrupt_vector_cache_is_recreated(cache_path):
    cache_vectors({b"a": b"1"})
    cache_path.write_bytes(b"not a database" * 100)
    assert read_cached_vectors([b"a"]) == {}
    cache_vectors({b"b": b"2"})
    assert read_cached_vectors([b"a", b"b"]) == {b"b": b"2"}
