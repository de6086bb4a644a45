"""Import files into a project in one transaction, or preview the import."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from tsa_desktop.domain.errors import Cancelled, FileFormatError, TsaError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import (
    ALL_SHEETS,
    ImportOptions,
    ImportPreview,
    ImportReport,
    LabelSpelling,
    RowProblem,
)
from tsa_desktop.domain.tasks import Task, normalize_label_name
from tsa_desktop.io.columns import detect_label_columns, select_columns
from tsa_desktop.io.date_order import AmbiguousDateError
from tsa_desktop.io.errors import append_to_errors
from tsa_desktop.io.id_matching import (
    IdMatcher,
    TweetMatch,
    compute_id_suffix,
    select_unique_match,
    validate_batch_id,
)
from tsa_desktop.io.import_plan import (
    ImportPlan,
    build_import_plans,
    drop_unrelated_labels,
    find_raw_spellings,
    validate_labels,
)
from tsa_desktop.io.readers.excel import AmbiguousSheetError, is_workbook, list_sheet_names
from tsa_desktop.io.readers.registry import read_tables
from tsa_desktop.io.row_parser import ParsedRow, compute_digest
from tsa_desktop.io.sources import (
    MAX_COLUMNS,
    MAX_LISTED_PROBLEMS,
    Source,
    build_column_count_error,
    open_sources,
)
from tsa_desktop.io.tables import NO_COLUMN, Table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.connection import Store
from tsa_desktop.store.imports import ImportWriter, NewTweetRow, begin_import
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.text.dates import depends_on_order, parse_in_each_order
from tsa_desktop.text.label_aliases import NO_VOTE, sort_spellings

_CHUNK_ROWS = 10_000
_CHUNK_CHARACTERS = 4_000_000
_MAX_NOTES = 20
_PREVIEW_ROWS = 50
_MAX_PREVIEW_CELL_LENGTH = 500

# Parsed rows, their problems, and the byte offset reached in the file.
_Chunk = tuple[list[ParsedRow], list[RowProblem], int]


def import_files(
    store: Store, paths: Sequence[Path], options: ImportOptions, progress: Progress
) -> ImportReport:
    """Import the files, directories and archives in `paths`. On any error, nothing is imported."""
    with (
        append_to_errors("Nothing was imported."),
        open_sources(paths) as (sources, skipped_files),
        store.allow_cancellation(progress),
    ):
        validate_batch_id(store, options.batch)
        progress.start_stage("Opening the files", len(sources))
        tables = []
        for source in sources:
            tables += read_tables(source, options)
            progress.advance()
        plans, tasks = build_import_plans(tables, options, list_tasks(store), progress)
        plans = drop_unrelated_labels(plans, options, progress)
        for plan in plans:
            validate_labels(plan, tasks)
        batch_name = paths[0].absolute().name.encode("utf-8", "replace").decode()
        if len(paths) > 1:
            batch_name += f" and {len(paths) - 1:,} more"
        with begin_import(store, batch_name) as writer:
            importer = _Importer(store, writer, tasks, options, progress)
            return importer.import_tables(plans, skipped_files)


def _iter_chunks(plan: ImportPlan) -> Iterator[_Chunk]:
    rows: list[ParsedRow] = []
    problems: list[RowProblem] = []
    character_count = 0
    for row in plan.parser.parse_rows():
        if isinstance(row, RowProblem):
            problems.append(row)
            character_count += len(row.content)
            continue
        rows.append(row)
        character_count += len(row.text)
        if len(rows) == _CHUNK_ROWS or character_count > _CHUNK_CHARACTERS:
            yield rows, problems, plan.parser.table.estimate_byte_offset(row.number)
            rows, problems, character_count = [], [], 0
    yield rows, problems, plan.parser.table.source.size


def _is_same_text(first: str, second: str) -> bool:
    """Return whether two texts are equal, apart from carriage returns."""
    return first == second or compute_digest(first) == compute_digest(second)


def _derive_vote_uuid(tweet_id: str, task_name: str, annotator_name: str, label: str) -> bytes:
    """Return a UUID that depends only on the vote, so that a re-import does not add it again."""
    parts = tweet_id, task_name, annotator_name.casefold(), normalize_label_name(label)
    return compute_digest(*parts, size=16)


def _describe_omitted_labels(plans: list[ImportPlan]) -> Iterator[str]:
    """Yield a note that counts the non-empty label cells that the mapping turns into no vote."""
    counts: Counter[str] = Counter()
    for task in dict.fromkeys(task for plan in plans for task in plan.interpretations):
        raw_spellings = find_raw_spellings(plans, task)
        for plan in plans:
            for spelling in plan.interpretations.get(task, {}).values():
                if spelling.label == NO_VOTE:
                    counts[raw_spellings[spelling.text]] += spelling.count
    if counts:
        listing = ", ".join(f'"{text[:40]}" ({count:,})' for text, count in counts.most_common())
        cell_count = format_count(counts.total(), "cell")
        yield f"As you chose, no vote was recorded for {cell_count}: {listing}."


@dataclass
class _TableTweets:
    """The tweets read from one table so far.

    New tweets have pks from `first_pk` on. `renamed` maps an id in the table to the tweets that
    were stored under a different id.
    """

    first_pk: int
    known_pks: set[int] = field(default_factory=set)
    renamed: dict[str, set[TweetMatch]] = field(default_factory=lambda: defaultdict(set))

    def add_tweet(self, source_id: str, pk: int, tweet_id: str) -> None:
        if pk < self.first_pk:
            self.known_pks.add(pk)
        if tweet_id != source_id:
            self.renamed[source_id].add((pk, tweet_id))

    def match_id(self, source_id: str, pk: int | None) -> TweetMatch | str:
        """Return the tweet for a row without text, or the reason why there is none.

        `pk` identifies the stored tweet with `source_id`, which may come from another file.
        """
        matches = list(self.renamed.get(source_id, ()))
        if pk is not None and (pk >= self.first_pk or pk in self.known_pks):
            matches.append((pk, source_id))
        return select_unique_match(matches) if matches else "has no text"


class _Importer:
    """Writes the rows of import plans to the store, and collects the counts for the report."""

    def __init__(
        self,
        store: Store,
        writer: ImportWriter,
        tasks: dict[str, Task],
        options: ImportOptions,
        progress: Progress,
    ) -> None:
        self._store = store
        self._writer = writer
        self._tasks = tasks
        self._options = options
        self._progress = progress
        self._problems: list[RowProblem] = []
        self._known_pks: set[int] = set()
        self._row_count = 0
        self._unreadable_count = 0
        self._doubtful_count = 0
        self._suffixed_count = 0
        self._repeated_count = 0

    def import_tables(self, plans: list[ImportPlan], skipped_files: list[str]) -> ImportReport:
        """Import the table of each of `plans`, finish the batch, and return the report."""
        self._progress.start_stage(
            "Importing", sum(plan.parser.table.source.size for plan in plans)
        )
        # A file of ids may refer to the tweets of any other file in this import.
        for plan in sorted(plans, key=lambda plan: plan.parser.has_only_ids):
            self._import_table(plan)
        if not self._row_count:
            raise self._build_no_tweets_error(plans)
        self._progress.start_stage("Indexing")
        field_names = {name: None for plan in plans for name in plan.parser.fields}
        if len(field_names) > MAX_COLUMNS:
            raise build_column_count_error(plans[0].parser.table.name)
        batch = replace(
            self._writer.batch,
            unreadable=self._unreadable_count,
            doubtful=self._doubtful_count,
            fields=tuple(field_names),
        )
        is_batch_saved = self._writer.finish_import(batch, self._problems)
        return ImportReport(
            batch=batch.id if is_batch_saved else None,
            files=tuple(plan.parser.table.name for plan in plans),
            rows=self._row_count + self._unreadable_count,
            tweets=batch.tweets,
            known=len(self._known_pks),
            votes=batch.votes,
            machine_labels=batch.machine_labels,
            unreadable=self._unreadable_count,
            doubtful=self._doubtful_count,
            notes=tuple(self._iter_notes(plans, skipped_files)),
            problems=tuple(self._problems),
        )

    def _import_table(self, plan: ImportPlan) -> None:
        """Import one table. A thread parses the next chunk while SQLite indexes the last.

        The two run in parallel because SQLite releases the GIL.
        """
        matcher = self._create_matcher(plan) if plan.parser.has_only_ids else None
        table_tweets = _TableTweets(self._writer.next_pk)
        chunks, reported_bytes = _iter_chunks(plan), 0
        with ThreadPoolExecutor(1) as executor:
            while True:
                future = executor.submit(next, chunks, None)
                self._writer.update_search_index()
                if (chunk := future.result()) is None:
                    return
                rows, problems, byte_offset = chunk
                self._record_problems(
                    problems + self._write_chunk(plan, rows, table_tweets, matcher)
                )
                self._progress.advance(max(byte_offset - reported_bytes, 0))
                reported_bytes = max(byte_offset, reported_bytes)

    def _create_matcher(self, plan: ImportPlan) -> IdMatcher:
        matcher = IdMatcher(self._store, plan.parser, self._options.batch, self._progress)
        if ambiguous := matcher.ambiguous_id:
            if any(candidate.batch == self._writer.batch.id for candidate in ambiguous.candidates):
                raise FileFormatError(
                    f'{ambiguous.location}: the id "{ambiguous.id}" has been used for several '
                    "tweets. Import the files with texts first, then this file on its own."
                )
            raise FileFormatError(ambiguous.message)
        return matcher

    def _write_chunk(
        self,
        plan: ImportPlan,
        rows: list[ParsedRow],
        table_tweets: _TableTweets,
        matcher: IdMatcher | None,
    ) -> list[RowProblem]:
        """Write the tweets and labels of `rows`, and return a problem for each unmatched row."""
        writer = self._writer
        ids = [row.id for row in rows]
        matches = matcher.match_ids(row.id for row in rows if not row.text) if matcher else {}
        # Release 0.2.0 stored an id that was written as a float with its ".0".
        decimal_ids = [f"{tweet_id}.0" for tweet_id in ids] if plan.parser.has_decimal_ids else []
        stored_tweets = writer.find_tweets(ids + decimal_ids)
        new_tweets: list[NewTweetRow] = []
        votes, unmatched_rows = [], []
        for row in rows:
            tweet_id, text = row.id, row.text
            stored_tweet, source_id = stored_tweets.get(tweet_id), tweet_id
            if text:
                legacy_tweet = stored_tweets.get(f"{tweet_id}.0") if decimal_ids else None
                if legacy_tweet and _is_same_text(legacy_tweet[1], text):
                    stored_tweet, tweet_id = legacy_tweet, f"{tweet_id}.0"
                while stored_tweet and not _is_same_text(stored_tweet[1], text):
                    tweet_id += compute_id_suffix(text)
                    stored_tweet = stored_tweets.get(tweet_id)
                    stored_tweet = stored_tweet or writer.find_tweets([tweet_id]).get(tweet_id)
            else:
                match = matches.get(tweet_id) or table_tweets.match_id(
                    tweet_id, stored_tweet[0] if stored_tweet else None
                )
                if isinstance(match, str):
                    cells = {"id": tweet_id, "label": row.votes[0][2] if row.votes else ""}
                    unmatched_rows.append(plan.parser.table.build_problem(row.number, match, cells))
                    continue
                stored_tweet, tweet_id = (match[0], ""), match[1]
            if stored_tweet is None:
                stored_tweet = stored_tweets[tweet_id] = writer.next_pk + len(new_tweets), text
                new_tweets.append(
                    (
                        stored_tweet[0],
                        tweet_id,
                        row.duplicate_key,
                        row.created_at,
                        row.author,
                        text,
                        row.fields_json,
                    )
                )
                if tweet_id != source_id:
                    self._suffixed_count += 1
            elif stored_tweet[0] < writer.first_pk:
                self._known_pks.add(stored_tweet[0])
            elif text and not plan.parser.columns.annotator:
                self._repeated_count += 1
            if text and plan.spelling_counts:
                table_tweets.add_tweet(source_id, stored_tweet[0], tweet_id)
            for task_name, annotator_name, spelling in row.votes:
                if label := plan.get_label(task_name, spelling):
                    votes.append((stored_tweet[0], tweet_id, task_name, annotator_name, label))
        self._row_count += len(rows) - len(unmatched_rows)
        writer.add_tweets(new_tweets)
        if self._options.machine_labels:
            writer.add_machine_labels(
                [
                    (pk, self._tasks[task_name], annotator_name, label)
                    for pk, _, task_name, annotator_name, label in votes
                ]
            )
        else:
            writer.add_votes(
                [
                    (
                        _derive_vote_uuid(tweet_id, task_name, annotator_name, label),
                        pk,
                        self._tasks[task_name],
                        annotator_name,
                        label,
                    )
                    for pk, tweet_id, task_name, annotator_name, label in votes
                ]
            )
        return unmatched_rows

    def _record_problems(self, problems: list[RowProblem]) -> None:
        """Record `problems` once per row, even if both the reader and the parser report it."""
        errors = [problem for problem in problems if not problem.kept]
        warnings = {problem.line: problem for problem in reversed(problems) if problem.kept}
        for problem in errors:
            warnings.pop(problem.line, None)
        problems = sorted([*errors, *warnings.values()], key=lambda problem: problem.line)
        self._unreadable_count += len(errors)
        self._doubtful_count += len(warnings)
        self._problems += problems[: MAX_LISTED_PROBLEMS - len(self._problems)]

    def _build_no_tweets_error(self, plans: list[ImportPlan]) -> FileFormatError:
        table = plans[0].parser.table
        if not self._problems:
            return FileFormatError(f"{table.name} has a header but no tweets. Choose another file.")
        first_problem = self._problems[0]
        return FileFormatError(
            f"No row could be read. {first_problem.file}, {table.unit} {first_problem.line:,} "
            f"{first_problem.reason}. Check the file, the text column and the separator."
        )

    def _iter_notes(self, plans: list[ImportPlan], skipped_files: list[str]) -> Iterator[str]:
        if self._known_pks:
            yield (
                f"The project had {format_count(len(self._known_pks), 'tweet')} of these already."
            )
        if erased_count := self._writer.erased_count:
            yield f"Left out: {format_count(erased_count, 'tweet')} that this project has erased."
        yield from self._writer.erasure_filter.describe_omissions()
        if self._repeated_count:
            yield (
                f"{format_count(self._repeated_count, 'row')} repeated the id and text of an "
                "earlier row."
            )
        if corrupt_id_count := sum(plan.parser.corrupt_id_count for plan in plans):
            yield (
                f"A spreadsheet has rounded the id in {format_count(corrupt_id_count, 'row')}, as "
                "in 1.36034E+18. The tweets were kept and given new ids. To keep the real ones, "
                "undo this import and use the original file."
            )
        if self._suffixed_count:
            yield (
                f"{format_count(self._suffixed_count, 'tweet')} came with the id of another text. "
                "Both were kept, and the later id got a suffix."
            )
        if conflicting_ids := self._writer.find_conflicting_tweet_ids():
            yield (
                "One annotator has given different labels to "
                f"{format_count(len(conflicting_ids), 'tweet')}, such as "
                f"{', '.join(conflicting_ids[:3])}. Those votes do not count. If they are by "
                "different people, undo this import and name the annotator (--as NAME)."
            )
        yield from _describe_omitted_labels(plans)
        for task in self._writer.new_tasks:
            yield f'Created the task "{task.name}" with the labels {", ".join(task.label_names)}.'
        if skipped_files:
            listing = ", ".join(skipped_files[:5]) + (", …" if len(skipped_files) > 5 else "")
            yield f"Skipped {format_count(len(skipped_files), 'other file')}: {listing}"
        notes = list(dict.fromkeys(note for plan in plans for note in plan.parser.notes))
        yield from notes[:_MAX_NOTES]
        if len(notes) > _MAX_NOTES:
            yield f"There are {len(notes) - _MAX_NOTES:,} more notes like these."


def preview_import(
    store: Store, paths: Sequence[Path], options: ImportOptions, progress: Progress
) -> ImportPreview:
    """Describe how `paths` would be imported, without writing anything.

    An error is returned in `obstacle`, with everything determined before it, instead of being
    raised.
    """
    preview = ImportPreview(tuple(path.name for path in paths))
    try:
        with open_sources(paths) as (sources, _):
            preview = ImportPreview(tuple(source.name for source in sources))
            if is_workbook(sources[0], options):
                preview = replace(preview, sheets=list_sheet_names(sources[0]), sheet=options.sheet)
            options, tables = _read_first_tables(sources[0], options)
            first_table = tables[0]
            rows = tuple(
                tuple(cells.get(name, "")[:_MAX_PREVIEW_CELL_LENGTH] for name in first_table.header)
                for cells in first_table.sample[:_PREVIEW_ROWS]
            )
            sheet = options.sheet if options.sheet == ALL_SHEETS else first_table.sheet
            preview = replace(
                preview,
                header=first_table.header,
                rows=rows,
                voter=first_table.default_annotator,
                sheet=sheet,
                encoding=first_table.encoding,
            )
            columns = select_columns(first_table, options)
            label_like_columns = (
                *first_table.default_columns.labels,
                *detect_label_columns(first_table, columns),
            )
            preview = replace(
                preview, columns=columns, likely_labels=tuple(dict.fromkeys(label_like_columns))
            )
            for source in sources[1:]:
                progress.raise_if_cancelled()
                tables += read_tables(source, options)
            plans, _ = build_import_plans(tables, options, list_tasks(store), progress)
            validate_batch_id(store, options.batch)
            for plan in plans:
                if plan.parser.has_only_ids and preview.ambiguous_id is None:
                    matcher = IdMatcher(store, plan.parser, options.batch, progress)
                    preview = replace(preview, ambiguous_id=matcher.ambiguous_id)
            if error := _find_ambiguous_date(plans):
                preview = replace(preview, unclear_date=error.example, date_orders=error.orders)
            return replace(preview, spellings=_merge_spellings(plans))
    except Cancelled:
        raise
    except TsaError as error:
        return replace(preview, obstacle=str(error))


def _read_first_tables(source: Source, options: ImportOptions) -> tuple[ImportOptions, list[Table]]:
    """Read `source`. If its sheet is ambiguous, return options that select the suggested one."""
    try:
        return options, read_tables(source, options)
    except AmbiguousSheetError as error:
        options = replace(options, sheet=error.suggested_sheet)
        return options, read_tables(source, options)


def _merge_spellings(plans: list[ImportPlan]) -> tuple[LabelSpelling, ...]:
    """Merge the spellings of all `plans`. A spelling is certain only if it is certain in each."""
    merged: dict[str, LabelSpelling] = {}
    for plan in plans:
        for interpretations in plan.interpretations.values():
            for spelling in interpretations.values():
                previous = merged.get(spelling.text, replace(spelling, count=0))
                merged[spelling.text] = replace(
                    spelling if previous.sure else previous, count=previous.count + spelling.count
                )
    return tuple(merged[text] for text in sort_spellings(merged))


def _find_ambiguous_date(plans: list[ImportPlan]) -> AmbiguousDateError | None:
    for parser in (plan.parser for plan in plans):
        sample = parser.table.get_sample_values(parser.columns.date or NO_COLUMN)
        if any(depends_on_order(parse_in_each_order(raw_date)) for raw_date in sample):
            try:
                parser.get_date_order()
            except AmbiguousDateError as error:
                return error
    return None
