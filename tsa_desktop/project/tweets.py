"""`Project` methods that import, query, exclude and export tweets."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.imports import (
    ExportReport,
    ImportBatch,
    ImportOptions,
    ImportPreview,
    ImportReport,
    RowProblem,
    SharingMode,
)
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter, TweetPage, TweetRow
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, StrPaths, detect_corruption, to_path_list
from tsa_desktop.store import batches, tweet_rows, tweets


class TweetMixin(ProjectBase):
    """Tweet queries and exclusion."""

    @detect_corruption
    def tweets(
        self,
        where: TweetFilter = ALL_TWEETS,
        *,
        sort: str = "import",
        descending: bool = False,
        offset: int = 0,
        limit: int = 100,
    ) -> TweetPage:
        """Return up to `limit` of the tweets that match `where`, starting at `offset`.

        `sort` is "import", "created_at", "author", "label", "predicted", "confidence" or the name
        of a built-in lexicon.
        """
        from tsa_desktop.store.selection import select_page

        page_slice = slice(offset, offset + limit)
        total, tweet_pks = select_page(self._store, where, sort, descending, page_slice)
        return TweetPage(total, offset, tweet_rows.read_tweet_rows(self._store, tweet_pks))

    @detect_corruption
    def tweet(self, tweet_id: str) -> TweetRow:
        """Return the tweet `tweet_id` with its scores, labels and predictions."""
        tweet_pk = tweets.get_tweet_pk(self._store, tweet_id)
        return tweet_rows.read_tweet_rows(self._store, [tweet_pk])[0]

    @detect_corruption
    def exclude(self, where: TweetFilter, reason: str = "off topic") -> int:
        """Exclude the tweets that match `where` from queues, gold sets, training and charts.

        `reason` is stored with them. Return the number of tweets excluded.
        """
        from tsa_desktop.store.selection import select_tweets

        return tweets.exclude_tweets(self._project_store, select_tweets(self._store, where), reason)

    @detect_corruption
    def include(self, where: TweetFilter = ALL_TWEETS) -> int:
        """Restore the excluded tweets that match `where`, and return the number restored."""
        from tsa_desktop.store.selection import select_tweets

        return tweets.include_tweets(self._project_store, select_tweets(self._store, where))


class ImportExportMixin(ProjectBase):
    """Imports and exports."""

    @detect_corruption
    def import_files(
        self, paths: StrPaths, *, progress: Progress = NULL_PROGRESS, **options: Any
    ) -> ImportReport:
        """Import tweets and votes from the files, directories or archives in `paths`.

        `options` are the fields of `ImportOptions`. The operation is atomic.
        """
        from tsa_desktop.io.importer import import_files

        return import_files(
            self._project_store, to_path_list(paths), ImportOptions(**options), progress
        )

    @detect_corruption
    def preview_import(
        self, paths: StrPaths, *, progress: Progress = NULL_PROGRESS, **options: Any
    ) -> ImportPreview:
        """Return how `import_files` would parse `paths`, and which options it still needs."""
        from tsa_desktop.io.importer import preview_import

        return preview_import(self._store, to_path_list(paths), ImportOptions(**options), progress)

    @detect_corruption
    def batches(self) -> tuple[ImportBatch, ...]:
        """Return the imports, oldest first. `TweetFilter(batch=id)` selects the tweets of one."""
        return batches.list_batches(self._store)

    @detect_corruption
    def undo_import(
        self, batch: int | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> ImportBatch:
        """Remove the data of the import `batch`, by default the latest, and return its record.

        Raise `TsaError` if later work depends on that data.
        """
        return batches.undo_import(
            self._back_up_and_get_store("undoing an import", progress), batch, progress
        )

    @detect_corruption
    def row_problems(self, batch: int | None = None) -> tuple[RowProblem, ...]:
        """Return the rows with errors or warnings in the import `batch`, by default the latest."""
        return batches.list_row_problems(self._store, batches.get_batch(self._store, batch))

    @detect_corruption
    def save_row_problems(
        self, path: StrPath, problems: Iterable[RowProblem], *, progress: Progress = NULL_PROGRESS
    ) -> int:
        """Write `problems` to `path` as a table, and return the number of rows.

        `problems` come from `row_problems` or from an import report.
        """
        from tsa_desktop.io.exporter import export_row_problems

        progress.start_stage("Saving the rows")
        return export_row_problems(Path(path), problems)

    @detect_corruption
    def export(
        self,
        path: StrPath,
        where: TweetFilter = ALL_TWEETS,
        *,
        votes: bool = False,
        gold: str | None = None,
        share: SharingMode | str | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> ExportReport:
        """Export the tweets that match `where` to `path`. The file extension selects the format.

        There is one row per tweet, or one per counted vote if `votes` is true. A task's gold column
        holds the gold set `gold`, or else the latest set frozen by the user, or else the current
        settled and ruled labels, which `gold=""` requests explicitly. For publication, `share` is
        "ids" to export only ids and labels, or "masked" to mask names.
        """
        from tsa_desktop.io.exporter import export_tweets, export_votes

        if share and share not in tuple(SharingMode):
            raise InvalidArgumentError(
                f'share cannot be "{share}". Use one of: {", ".join(SharingMode)}.'
            )
        if votes and gold:
            raise InvalidArgumentError(
                f'votes cannot be combined with the gold set "{gold}". To export its votes, use '
                "gold-export."
            )
        store, target = self._store, Path(path).absolute()
        sharing_mode = SharingMode(share) if share else None
        with store.allow_cancellation(progress):
            if votes:
                return export_votes(store, target, where, sharing_mode, progress)
            return export_tweets(store, target, where, gold, sharing_mode, progress)
