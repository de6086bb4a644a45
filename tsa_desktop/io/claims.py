"""Read fact-checked claims from tables, schema.org ClaimReview and Google Fact Check JSON."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ImportOptions, RowProblem
from tsa_desktop.domain.tasks import VERACITY, VERACITY_LABELS, Task
from tsa_desktop.domain.veracity import FALSE, MAX_CLAIMS, PARTIALLY_FALSE, TRUE, CheckedClaim
from tsa_desktop.io import column_names
from tsa_desktop.io.columns import build_missing_column_error, find_column, format_column_names
from tsa_desktop.io.readers.json import is_json, is_json_lines, read_json_document, read_json_lines
from tsa_desktop.io.readers.nested import JsonObject, flatten_record, list_objects
from tsa_desktop.io.readers.registry import read_tables
from tsa_desktop.io.sources import MAX_NESTING_DEPTH, Source, build_nesting_error, open_sources
from tsa_desktop.io.tables import RowIterator, Table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.text.label_aliases import (
    is_missing_value_marker,
    normalize_spelling,
    resolve_label_alias,
)
from tsa_desktop.text.normalization import fix_mojibake

MAX_CLAIM_LENGTH = 5_000

_CLAIM_COLUMNS = ("claim", "verdict", "link", "checker", "date")
_VERACITY_TASK = Task(VERACITY, VERACITY_LABELS)
_COLUMN_ALIASES = {
    "claim": ("claimreviewed", "claimtext", "claim", "statement", "text", "title", "headline"),
    "verdict": ("verdict", "textualrating", "rating", "label", "veracity", "class", "ruling"),
    "link": ("factcheckurl", "reviewurl", "url", "link", "sourceurl"),
    "checker": ("checker", "factchecker", "publisher", "organization", "organisation"),
    "date": ("reviewdate", "datepublished", "date", "published"),
}
_RATINGS_BY_LABEL = {
    FALSE: "pants on fire, pants fire, incorrect, inaccurate, wrong, hoax, fabricated, not true, "
    "untrue, four pinocchios, altered, refuted",
    PARTIALLY_FALSE: "mostly false, barely true, misleading, mixture, mixed, partly true, "
    "missing context, lacks context, exaggerated, two pinocchios, three pinocchios",
    TRUE: "correct, accurate, mostly true, mostly correct, mostly accurate, supported",
}
_LABELS_BY_RATING = {
    rating: label for label, ratings in _RATINGS_BY_LABEL.items() for rating in ratings.split(", ")
}


@dataclass
class ParsedClaims:
    """The claims of a file. `skipped` gives the location and reason of each rejected row."""

    claims: list[CheckedClaim] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def read_claims(
    path: Path, columns: Mapping[str, str | None], options: ImportOptions, progress: Progress
) -> ParsedClaims:
    """Read the fact-checked claims in `path`.

    `columns` may name the "claim", "verdict" and "link" columns. The others are detected by name.
    """
    label_mapping = {
        normalize_spelling(verdict): _resolve_veracity_label(label) if label else label
        for verdict, label in (options.mapping or {}).items()
    }
    parsed = ParsedClaims()
    progress.start_stage(f"Reading {path.name}")
    with open_sources([path]) as (sources, _):
        for table in (table for source in sources for table in _read_claim_tables(source, options)):
            selected_columns = [
                _select_claim_column(table, role, columns.get(role)) for role in _CLAIM_COLUMNS
            ]
            for row in table.iter_rows():
                progress.raise_if_cancelled()
                if isinstance(row, RowProblem):
                    parsed.skipped.append(f"{table.format_location(row.line)} {row.reason}")
                elif reason := _append_claim(
                    [row[1].get(name, "") for name in selected_columns],
                    label_mapping,
                    parsed.claims,
                ):
                    parsed.skipped.append(f"{table.format_location(row[0])} {reason}")
                if len(parsed.claims) + len(parsed.skipped) > MAX_CLAIMS:
                    raise FileFormatError(
                        f"{path.name} has more than {MAX_CLAIMS:,} claims. Keep only those on "
                        "your subject. Nothing was imported."
                    )
    if not parsed.claims:
        example = f" ({parsed.skipped[0]})" if parsed.skipped else ""
        raise FileFormatError(
            f"{path.name} has no claim with a verdict{example}. Choose a table of fact checks, or "
            "ClaimReview JSON. Nothing was imported."
        )
    return parsed


def _append_claim(
    cells: Sequence[str], label_mapping: Mapping[str, str], claims: list[CheckedClaim]
) -> str | None:
    """Append the row `cells` to `claims`, or return the reason why it is skipped."""
    text, verdict, link, checker, date = (" ".join(cell.split()) for cell in cells)
    spelling = normalize_spelling(verdict)
    is_missing = is_missing_value_marker(spelling) and spelling not in label_mapping
    if not text or not verdict or is_missing:
        return "has no verdict" if text else "has no claim"
    if max(map(len, cells)) > MAX_CLAIM_LENGTH:
        return f"has a cell of more than {MAX_CLAIM_LENGTH:,} characters"
    rating = normalize_spelling(verdict.rstrip(".!"))
    label = label_mapping.get(
        spelling,
        resolve_label_alias(rating, _VERACITY_TASK) or _LABELS_BY_RATING.get(rating),
    )
    text = html.unescape(fix_mojibake(text))
    claims.append(CheckedClaim(text, verdict, label or None, link, checker, date))
    return None


def _resolve_veracity_label(spelling: str) -> str:
    return (
        resolve_label_alias(normalize_spelling(spelling), _VERACITY_TASK)
        or _VERACITY_TASK.get_label(spelling).name
    )


def _select_claim_column(table: Table, role: str, requested_name: str | None) -> str:
    """Return the column for `role`, or "" if it is optional and `table` lacks it."""
    if requested_name:
        if column := find_column(table, requested_name):
            return column
        raise build_missing_column_error(table, requested_name)
    columns_by_name = {column_names.normalize_column_name(name): name for name in table.header}
    matches = [columns_by_name[name] for name in _COLUMN_ALIASES[role] if name in columns_by_name]
    if not matches and role in ("claim", "verdict"):
        option = "--text" if role == "claim" else "--label"
        raise FileFormatError(
            f'{table.name} has no "{role}" column or a known alias. Rename one, or name it with '
            f"{option}: one of {format_column_names(table)}. Nothing was imported."
        )
    return next(iter(matches), "")


def _read_claim_tables(source: Source, options: ImportOptions) -> list[Table]:
    head = source.read_head(1 << 16).replace(b"\0", b"")
    # The partial key matches both "ClaimReview" and "claimReview".
    if b'laimReview"' in head or b'"claimReviewed"' in head:
        encoding = source.detect_encoding(options.encoding)
        if is_json(source, options):
            table = _read_claim_review_table(source, encoding)
            if table.sample and any(cells["verdict"] for cells in table.sample):
                return [table]
    return read_tables(source, options)


def _read_claim_review_table(source: Source, encoding: str) -> Table:
    is_line_delimited = is_json_lines(source, encoding)
    read_values = read_json_lines if is_line_delimited else read_json_document

    def iter_reviews() -> Iterator[dict[str, str] | RowProblem]:
        try:
            for record in read_values(source, encoding):
                if isinstance(record, RowProblem):
                    yield record
                else:
                    yield from _extract_claim_reviews(record[1])
        except RecursionError:
            raise build_nesting_error(source.name) from None

    def iter_rows() -> RowIterator:
        for number, review in enumerate(iter_reviews(), 1):
            yield review if isinstance(review, RowProblem) else (number, review)

    return Table(source, source.name, _CLAIM_COLUMNS, iter_rows, "review")


def _extract_claim_reviews(value: object, depth: int = 0) -> Iterator[dict[str, str]]:
    """Yield a row for each review in `value`, searching lists, DataFeed and @graph recursively."""
    if depth > MAX_NESTING_DEPTH:
        raise RecursionError
    for record in list_objects(value):
        if "claimReviewed" in record or "ClaimReview" in str(record.get("@type")):
            yield _build_review_row(
                record.get("claimReviewed")
                or _get_first_object(record, "itemReviewed").get("text"),
                _format_rating(_get_first_object(record, "reviewRating")),
                record.get("url"),
                _get_first_object(record, "author").get("name") or record.get("author"),
                record.get("datePublished"),
            )
        elif "claimReview" in record and "text" in record:
            for review in list_objects(record["claimReview"]):
                publisher = _get_first_object(review, "publisher")
                yield _build_review_row(
                    record["text"],
                    review.get("textualRating"),
                    review.get("url"),
                    publisher.get("name") or publisher.get("site"),
                    review.get("reviewDate"),
                )
        else:
            for child in record.values():
                yield from _extract_claim_reviews(child, depth + 1)


def _get_first_object(record: JsonObject, key: str) -> JsonObject:
    return next(iter(list_objects(record.get(key))), {})


def _format_rating(rating: JsonObject) -> str:
    """Return the rating's text, or else its number and scale, whose meaning varies by checker."""
    if rating_text := _get_json_ld_text(rating.get("alternateName")):
        return rating_text
    rating_value = _get_json_ld_text(rating.get("ratingValue"))
    best_rating = _get_json_ld_text(rating.get("bestRating")) or "5"
    if rating_value:
        return f"{rating_value} of {best_rating}"
    return _get_json_ld_text(rating.get("name"))


def _get_json_ld_text(value: object) -> str:
    """Return `value` as text. JSON-LD may wrap any value in a list or a "@value" object."""
    scalar = next(iter(value), None) if isinstance(value, list) else value
    scalar = scalar.get("@value") if isinstance(scalar, dict) else scalar
    return "" if isinstance(scalar, dict | list) else flatten_record({"": scalar})[""].strip()


def _build_review_row(*values: object) -> dict[str, str]:
    return dict(zip(_CLAIM_COLUMNS, map(_get_json_ld_text, values), strict=True))
