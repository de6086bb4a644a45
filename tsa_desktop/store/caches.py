"""Size-limited caches of text vectors and word counts, in the user cache directory.

The vector cache is keyed by hash, so it stores no texts. The word cache holds the word counts of
large projects. Cache failures are never fatal: a locked or full cache is treated as empty, write
errors are ignored, and a corrupt vector cache is deleted.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.store.connection import CORRUPTION_ERROR_CODES, get_error_code
from tsa_desktop.store.files import write_file_atomically

MAX_VECTOR_CACHE_BYTES = 1 << 30
_MAX_WORD_CACHE_BYTES = 1 << 30
_KEYS_PER_QUERY = 5000


def read_cached_vectors(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """Return the cached vectors for `keys`, omitting cache misses."""
    vectors: dict[bytes, bytes] = {}
    with suppress(sqlite3.Error, OSError), _open_vector_cache() as db:
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch = keys[start : start + _KEYS_PER_QUERY]
            placeholders = ",".join("?" * len(batch))
            vectors.update(
                db.execute(f"SELECT key, data FROM vectors WHERE key IN ({placeholders})", batch)
            )
    return vectors


def cache_vectors(vectors: Mapping[bytes, bytes]) -> None:
    """Cache `vectors`, and evict the oldest tenth if the cache exceeds `MAX_VECTOR_CACHE_BYTES`."""
    with suppress(sqlite3.Error, OSError), _open_vector_cache() as db, db:
        db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
        (used_bytes,) = db.execute(
            """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        ).fetchone()
        if used_bytes > MAX_VECTOR_CACHE_BYTES:
            db.execute(
                """DELETE FROM vectors
                WHERE rowid <= (SELECT (9 * min(rowid) + max(rowid)) / 10 FROM vectors)"""
            )


def clear_vector_cache() -> None:
    """Delete all cached vectors."""
    with suppress(OSError):
        _get_vector_cache_path().unlink()


def _get_vector_cache_path() -> Path:
    return get_user_directory("cache") / "vectors.sqlite"


@contextmanager
def _open_vector_cache() -> Iterator[sqlite3.Connection]:
    path = _get_vector_cache_path()
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as db:
            db.execute("PRAGMA page_size=16384")
            db.execute("PRAGMA synchronous=OFF")
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, data BLOB)")
            yield db
    except sqlite3.DatabaseError as error:
        if get_error_code(error) in CORRUPTION_ERROR_CODES:
            path.unlink()
        raise


def _get_word_cache_path(key: str) -> Path:
    return get_user_directory("cache") / f"{key}.words"


def has_cached_words(key: str) -> bool:
    """Return whether word counts are cached under `key`."""
    with suppress(OSError):
        return _get_word_cache_path(key).is_file()
    return False


def read_cached_words(key: str) -> bytes:
    """Return the word counts cached under `key`, or empty bytes on a cache miss."""
    with suppress(OSError):
        data = _get_word_cache_path(key).read_bytes()
        _get_word_cache_path(key).touch()
        return data
    return b""


def clear_word_cache() -> None:
    """Delete all cached word counts."""
    for path in get_user_directory("cache").glob("*.words"):
        with suppress(OSError):
            path.unlink()


def cache_words(key: str, data: bytes) -> None:
    """Cache `data` under `key`, evicting the least recently used entries."""
    with suppress(OSError, TsaError):
        remaining_bytes = _MAX_WORD_CACHE_BYTES - len(data)
        for path in sorted(
            _get_word_cache_path(key).parent.glob("*.words"), key=lambda path: -path.stat().st_mtime
        ):
            remaining_bytes -= path.stat().st_size
            if remaining_bytes < 0:
                path.unlink()
        with write_file_atomically(_get_word_cache_path(key)) as temporary_path:
            temporary_path.write_bytes(data)
