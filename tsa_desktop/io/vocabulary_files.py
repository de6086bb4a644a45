"""Read a medical vocabulary from UMLS, MeSH or a table of terms."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from tsa_desktop.domain.errors import ConflictError, FileFormatError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.lexicons import BUILT_IN_VOCABULARY, MedicalVocabulary
from tsa_desktop.io.lexicon_files import open_single_source, read_term_rows
from tsa_desktop.io.readers.delimited import read_lines
from tsa_desktop.io.sources import Source
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.concepts import normalize_term
from tsa_desktop.store import vocabularies

# Yields a raw term, its concept, and the concept's kind.
_TermIterator = Iterator[tuple[str, str, str]]

_OTHER_KIND = "other"
# The medical branches of the MeSH tree. Other branches have countries and common words such as
# "back" and "lead".
_MESH_KINDS = {
    "C23.888": "symptom",
    "C": "disease",
    "F03": "disease",
    "B04": "disease",
    **{f"D{number:02}": "drug" for number in range(2, 28)},
    "E02": "procedure",
    "E04": "procedure",
}
# The medical semantic types of UMLS.
_UMLS_KINDS = {
    **dict.fromkeys(("T019", "T020", "T005", "T037", "T046", "T047", "T048", "T191"), "disease"),
    "T184": "symptom",
    **dict.fromkeys(("T121", "T129", "T195", "T200"), "drug"),
    **dict.fromkeys(("T059", "T060", "T061"), "procedure"),
}
_UMLS_ROW_PATTERN = re.compile(r'\s*"?C\w?\d{6,7}"?\|"?[A-Z]{3}"?\|')
_MIN_UMLS_FIELDS = 17
_TREE_NUMBER_PATTERN = re.compile(r"[A-Z]\d\d(\.\d{3})*")
_MESH_TREE_ROW_PATTERN = re.compile(rf"\s*[^;\n]+;{_TREE_NUMBER_PATTERN.pattern}\s*(\n|$)")
_QUALIFIER_PATTERN = re.compile(r",? NOS$| \([^()]*\)$| \[[^\[\]]*\]$")


def import_vocabulary(path: Path, name: str | None, progress: Progress) -> MedicalVocabulary:
    """Read the vocabulary in `path` and save it as `name`, which defaults to the file stem."""
    existing_names = [BUILT_IN_VOCABULARY, *vocabularies.list_vocabulary_names()]
    if name in existing_names:
        raise ConflictError(f'There is a vocabulary "{name}" already. Choose another name.')
    with open_single_source(path) as source:
        stem = "-".join(re.findall("[a-z0-9]+", source.stem.lower()))[:50] or "terms"
        progress.start_stage("Reading the terms", source.size)
        entries = _iter_entries(_read_terms(source, progress), source, progress)
        return vocabularies.save_vocabulary(
            name or make_unique_name(stem, existing_names), source.name, entries
        )


def _iter_entries(
    terms: _TermIterator, source: Source, progress: Progress
) -> Iterator[vocabularies.VocabularyEntry]:
    reported_bytes = 0
    for term, concept, kind in terms:
        # UMLS and MeSH both invert phrases, as in "Diabetes Mellitus, Type 2".
        parts = _QUALIFIER_PATTERN.sub("", term[:300]).split(", ")
        for variant in dict.fromkeys((" ".join(parts), " ".join(reversed(parts)))):
            if normalized_term := normalize_term(variant):
                yield normalized_term, concept, kind
        byte_offset = max(source.get_read_offset(), reported_bytes)
        progress.advance(byte_offset - reported_bytes)
        reported_bytes = byte_offset


def _read_terms(source: Source, progress: Progress) -> _TermIterator:
    head = source.read_head(4096).replace(b"\0", b"").decode("ascii", "ignore")
    if head.lstrip().startswith("<?xml") or "<DescriptorRecordSet" in head:
        return _read_mesh_xml(source)
    if _UMLS_ROW_PATTERN.match(head):
        return _read_umls_terms(source, progress)
    if head.lstrip().startswith("*NEWRECORD"):
        return _read_mesh_ascii(_read_non_blank_lines(source))
    if _MESH_TREE_ROW_PATTERN.match(head):
        rows = (line.strip().rpartition(";") for line in _read_non_blank_lines(source))
        return _classify_mesh_terms(([heading], [tree_number]) for heading, _, tree_number in rows)
    return _read_term_table(source)


def _read_non_blank_lines(source: Source) -> Iterator[str]:
    for line in read_lines(source, source.detect_encoding(None)):
        if line.strip():
            yield line


def _read_umls_terms(source: Source, progress: Progress) -> _TermIterator:
    """Yield the English terms that are not suppressed. An adjacent MRSTY.RRF gives their kinds."""
    kinds = _read_umls_kinds(source, progress)
    for concept, rows in groupby(_read_umls_rows(source, progress), key=lambda row: row[0]):
        kind = kinds.get(concept) if kinds else _OTHER_KIND
        if kind:
            ranked_rows = sorted(rows, key=lambda row: (row[2], row[4], row[6]) != ("P", "PF", "Y"))
            yield from ((row[14], ranked_rows[0][14], kind) for row in ranked_rows)


def _read_umls_rows(source: Source, progress: Progress) -> Iterator[list[str]]:
    for line_number, line in enumerate(read_lines(source, source.detect_encoding(None)), 1):
        row = line.strip().split("|")
        if len(row) < _MIN_UMLS_FIELDS and line.strip():
            raise FileFormatError(
                f"{source.name}, line {line_number:,}: {len(row)} fields, where MRCONSO.RRF has "
                "18. The file may be truncated: use another copy. Nothing was added."
            )
        if line.strip() and row[1] == "ENG" and row[16] == "N":
            yield row
        progress.raise_if_cancelled()


def _read_umls_kinds(source: Source, progress: Progress) -> dict[str, str]:
    kinds: dict[str, str] = {}
    if source.path and (path := source.path.with_name("MRSTY.RRF")).is_file():
        with open_single_source(path) as types_source:
            for line in _read_non_blank_lines(types_source):
                concept, _, remainder = line.partition("|")
                if kind := _UMLS_KINDS.get(remainder[:4]):
                    kinds.setdefault(concept, kind)
                progress.raise_if_cancelled()
    return kinds


def _classify_mesh_terms(records: Iterable[tuple[list[str], list[str]]]) -> _TermIterator:
    """Yield the terms of the `records` in a medical branch.

    Each record has its terms, starting with the heading, and its tree numbers.
    """
    branch_indices: dict[tuple[str, ...], int] = {}
    branches = list(_MESH_KINDS)
    for terms, tree_numbers in records:
        for index, branch in enumerate(branches):
            if any(tree_number.startswith(branch) for tree_number in tree_numbers):
                branch_indices[tuple(terms)] = min(index, branch_indices.get(tuple(terms), index))
    for names, index in branch_indices.items():
        yield from ((term, names[0], _MESH_KINDS[branches[index]]) for term in names)


def _read_mesh_xml(source: Source) -> _TermIterator:
    def iter_records() -> Iterator[tuple[list[str], list[str]]]:
        with source.open() as file:
            try:
                for _, record in iterparse(file):
                    if record.tag == "DescriptorRecord":
                        names = [*record.findall("DescriptorName/String")]
                        names += record.findall("ConceptList/Concept/TermList/Term/String")
                        tree_numbers = record.findall("TreeNumberList/TreeNumber")
                        yield (
                            [element.text or "" for element in names],
                            [element.text or "" for element in tree_numbers],
                        )
                        record.clear()
            except (ParseError, ValueError, LookupError) as error:
                raise FileFormatError(
                    f"{source.name} is damaged or truncated ({error}). Use another copy."
                ) from error

    return _classify_mesh_terms(iter_records())


def _read_mesh_ascii(lines: Iterable[str]) -> _TermIterator:
    def iter_records() -> Iterator[tuple[list[str], list[str]]]:
        for is_delimiter, record in groupby(lines, key=lambda line: line.startswith("*NEWRECORD")):
            if not is_delimiter:
                fields = [line.strip().partition(" = ") for line in record]
                names = [value for key, _, value in fields if key == "MH"]
                names += (value.split("|")[0] for key, _, value in fields if key.endswith("ENTRY"))
                yield names, [value for key, _, value in fields if key == "MN"]

    return _classify_mesh_terms(iter_records())


def _read_term_table(source: Source) -> _TermIterator:
    headings = []
    for row in read_term_rows(source):
        if tree_number := next(
            filter(_TREE_NUMBER_PATTERN.fullmatch, _iter_tree_cells(row.cells)), None
        ):
            headings.append(([row.term], [tree_number]))
        else:
            kind = row.get_cell("kind", "type", "category").lower()
            yield row.term, row.get_cell("concept") or row.term, kind or _OTHER_KIND
    yield from _classify_mesh_terms(headings)


def _iter_tree_cells(cells: dict[str, str]) -> Iterator[str]:
    return (cell for column, cell in cells.items() if "tree" in column)
