"""Load the readable rows of a corrupt file into temporary tables of a new store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

from tsa_desktop.store.connection import Store
from tsa_desktop.store.recovery.raw_pages import PageReader, Record, Traversal

_PYTHON_TYPES = {"INTEGER": (int,), "REAL": (int, float), "TEXT": (str,), "BLOB": (bytes,)}
_SCHEMA_COLUMN_COUNT = 5
# An import rebuilds three indexes, which moves their root pages.
_MAX_MOVED_ROOTS = 4
# B-trees whose rows can be recognised by their column types when no parent page refers to them.
_RECOGNISABLE_TREES = ("entries", "entries_by_tweet", "tweets")


@dataclass(frozen=True)
class _TreeLayout:
    """The record layout of a table or index. `rowid_index` is the column that aliases the rowid."""

    columns: tuple[str, ...]
    types: tuple[tuple[type, ...], ...]
    has_rowid: bool
    rowid_index: int | None


def salvage_rows(store: Store, reader: PageReader, tree_names: Iterable[str]) -> set[str]:
    """Fill `temp.salvaged_NAME` for each of `tree_names`, and return those read in full.

    Rows with a value of the wrong type are omitted. The column `is_orphan` marks rows from orphan
    pages that may be free pages, and so may have been deleted long ago.
    """
    root_pages = _find_root_pages(store, reader)
    visited_pages = set[int]()
    intact_trees = set[str]()
    layouts = {name: _read_tree_layout(store, name) for name in tree_names}
    for name, layout in layouts.items():
        store.execute(
            f"CREATE TEMP TABLE salvaged_{name} ({', '.join(layout.columns)}, is_orphan INTEGER)"
        )
        traversal = Traversal()
        records = reader.iter_tree_records(
            root_pages.get(name, 0), traversal, has_rowid=layout.has_rowid
        )
        _insert_salvaged_rows(
            store, name, _filter_valid_records(layout, records, traversal), is_orphan=False
        )
        visited_pages |= traversal.visited_pages
        if traversal.is_intact:
            intact_trees.add(name)
    free_pages = reader.read_freelist()
    for name in set(_RECOGNISABLE_TREES) - intact_trees:
        layout = layouts[name]
        # Index records from free pages may be stale, so they could not confirm anything.
        if layout.has_rowid or free_pages is not None:
            records = reader.iter_orphan_records(
                visited_pages | (free_pages or set()), len(layout.types), has_rowid=layout.has_rowid
            )
            _insert_salvaged_rows(
                store,
                name,
                _filter_valid_records(layout, records, Traversal()),
                is_orphan=free_pages is None,
            )
    return intact_trees


def _find_root_pages(store: Store, reader: PageReader) -> dict[str, int]:
    """Return the root page of each B-tree, assuming that of a new file where the schema is lost."""

    def parse_root_pages(records: Iterable[Record]) -> dict[str, int]:
        rows = (values for _, values in records if len(values) == _SCHEMA_COLUMN_COUNT)
        return {
            name: root
            for kind, name, _, root, _ in rows
            if kind in ("table", "index") and isinstance(root, int)
        }

    traversal = Traversal()
    root_pages = parse_root_pages(reader.iter_tree_records(1, traversal, has_rowid=True))
    if not traversal.is_intact:
        orphan_records = reader.iter_orphan_records(
            traversal.visited_pages, _SCHEMA_COLUMN_COUNT, has_rowid=True
        )
        root_pages = parse_root_pages(orphan_records) | root_pages
    default_pages = dict(store.fetch_rows("SELECT name, rootpage FROM sqlite_master"))
    moved_count = sum(default_pages.get(name, root) != root for name, root in root_pages.items())
    return root_pages if moved_count > _MAX_MOVED_ROOTS else default_pages | root_pages


def _read_tree_layout(store: Store, name: str) -> _TreeLayout:
    table = store.fetch_value("SELECT tbl_name FROM sqlite_master WHERE name = ?", (name,))
    table_info = store.fetch_rows(
        'SELECT name, type, "notnull", pk FROM pragma_table_info(?)', (table,)
    )
    types = {
        column: (*_PYTHON_TYPES[type_name], *([] if is_required or key_position else [type(None)]))
        for column, type_name, is_required, key_position in table_info
    }
    key_columns = [column for column, _, _, key_position in table_info if key_position]
    # An index, and a table without rowids, store their key's columns first.
    index_columns = store.fetch_column(
        "SELECT coalesce(name, ?) FROM pragma_index_xinfo(?)", (key_columns[0], name)
    )
    columns = tuple(index_columns or types)
    rowid_index = (
        columns.index(key_columns[0]) if not index_columns and len(key_columns) == 1 else None
    )
    affinities = {column: type_name for column, type_name, _, _ in table_info}
    return _TreeLayout(
        tuple(f"{column} {affinities[column]}" for column in columns),
        tuple(types[column] for column in columns),
        not index_columns,
        rowid_index,
    )


def _filter_valid_records(
    layout: _TreeLayout, records: Iterable[Record], traversal: Traversal
) -> Iterator[list[Any]]:
    for rowid, values in records:
        if len(values) == len(layout.types):
            if layout.rowid_index is not None:
                values[layout.rowid_index] = rowid if values[layout.rowid_index] is None else None
            if all(map(isinstance, values, layout.types, strict=True)):
                yield values
                continue
        traversal.is_intact = False


def _insert_salvaged_rows(
    store: Store, name: str, rows: Iterator[list[Any]], *, is_orphan: bool
) -> None:
    for batch in batched(rows, 10_000, strict=False):
        placeholders = "?, " * len(batch[0])
        store.execute_many(
            f"INSERT INTO salvaged_{name} VALUES ({placeholders}{is_orphan:d})", batch
        )
