"""User-installed medical vocabularies, stored as one file each in the user data directory.

They are kept out of project files, which are shared: the UMLS licence forbids redistribution, and
UMLS has millions of terms.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tsa_desktop.domain.errors import FileFormatError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.lexicons import MedicalVocabulary
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.store.connection import Store
from tsa_desktop.store.files import write_file_atomically

# The normalized term, its concept, and the concept's category.
VocabularyEntry = tuple[str, str, str]
_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")
_VOCABULARY_SUFFIX = ".terms"


def _get_vocabulary_path(name: str) -> Path:
    if not _NAME_PATTERN.fullmatch(name):
        raise InvalidArgumentError(
            f'"{name}" cannot name a vocabulary. Use lowercase letters, digits and hyphens.'
        )
    return get_user_directory("data") / f"{name}{_VOCABULARY_SUFFIX}"


def list_vocabulary_names() -> list[str]:
    """Return the sorted names of the installed vocabularies."""
    paths = get_user_directory("data").glob(f"*{_VOCABULARY_SUFFIX}")
    return sorted(path.stem for path in paths if _NAME_PATTERN.fullmatch(path.stem))


def _get_existing_path(name: str) -> Path:
    if name not in list_vocabulary_names():
        raise NotFoundError(
            f'This computer has no vocabulary "{name}". Add it from its file first.'
        )
    return _get_vocabulary_path(name)


def get_vocabulary(name: str) -> MedicalVocabulary:
    """Return the source and term count of the vocabulary `name`."""
    with open_vocabulary(name) as store:
        return MedicalVocabulary(name, *store.fetch_rows("SELECT source, terms FROM about")[0])


def save_vocabulary(
    name: str, source: str, entries: Iterable[VocabularyEntry]
) -> MedicalVocabulary:
    """Write `entries` as the vocabulary `name`, keeping the first entry for each term.

    Raise FileFormatError if `entries` is empty.
    """
    with write_file_atomically(_get_vocabulary_path(name)) as temporary_path:
        try:
            with closing(sqlite3.connect(temporary_path)) as db, db:
                db.executescript(
                    """PRAGMA journal_mode=OFF; PRAGMA cache_size=-200000;
                    CREATE TABLE about (source TEXT, terms INTEGER);
                    CREATE TABLE terms (term TEXT PRIMARY KEY, concept, kind) WITHOUT ROWID"""
                )
                cursor = db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?, ?)", entries)
                if cursor.rowcount < 1:
                    raise FileFormatError(
                        f"{source} has no medical terms in English. Check the file."
                    )
                db.execute("INSERT INTO about VALUES (?, ?)", (source, cursor.rowcount))
        except sqlite3.OperationalError as error:
            raise OSError(str(error)) from error
    return get_vocabulary(name)


def delete_vocabulary(name: str) -> None:
    """Delete the vocabulary `name`, or raise NotFoundError if it is not installed."""
    _get_existing_path(name).unlink()


@contextmanager
def open_vocabulary(name: str) -> Iterator[Store]:
    """Yield a connection to the vocabulary `name`."""
    with closing(Store(_get_existing_path(name))) as store:
        yield store


def find_entry_at_or_after(store: Store, term: str) -> VocabularyEntry | None:
    """Return the entry for `term`, or else the next one in alphabetical order, or None."""
    rows = store.fetch_rows("SELECT * FROM terms WHERE term >= ? ORDER BY term LIMIT 1", (term,))
    return rows[0] if rows else None
