"""`Project` methods for backups, integrity checks and permanent erasure."""

from pathlib import Path

from tsa_desktop.annotation.file_recovery import prune_recovery_copies
from tsa_desktop.domain.backups import (
    AUTOMATIC_BACKUP,
    MANUAL_BACKUP,
    Backup,
    ErasureReport,
    IntegrityReport,
    RestoreReport,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store.backups import archive, policy
from tsa_desktop.store.tweets import find_duplicate_pks


class BackupMixin(ProjectBase):
    """Backups, integrity checks and erasure. Restoring and checking need no open project."""

    @detect_corruption
    def back_up(self, *, progress: Progress = NULL_PROGRESS) -> Backup:
        """Create and return a backup, or return the latest if nothing has changed since."""
        return self._back_up_and_prune(MANUAL_BACKUP, progress)

    @detect_corruption
    def back_up_if_due(self, *, progress: Progress = NULL_PROGRESS) -> Backup | None:
        """Create and return an automatic backup if one is due, or else return None.

        Call this periodically in a program that keeps a project open for hours.
        """
        is_due = policy.has_user_data(self._store) and policy.is_backup_due(self._store)
        return self._back_up_and_prune(AUTOMATIC_BACKUP, progress) if is_due else None

    def _back_up_and_prune(self, reason: str, progress: Progress) -> Backup:
        backup = policy.create_backup(self._store, reason, progress)
        prune_recovery_copies(self._store)
        return backup

    @staticmethod
    def backups(path: StrPath | None = None) -> tuple[Backup, ...]:
        """Return the backups of `path`, or of all files if it is None, newest first.

        The file at `path` may be corrupt or missing.
        """
        return tuple(
            archive.list_all_backups() if path is None else archive.list_backups(Path(path))
        )

    @classmethod
    def delete_backups(cls, path: StrPath) -> int:
        """Permanently delete all backups of `path`, and return the number deleted."""
        backups = cls.backups(Path(path))
        archive.delete_archives(backups)
        return len(backups)

    @staticmethod
    def restore(
        path: StrPath,
        backup: str | None = None,
        *,
        out: StrPath | None = None,
        as_it_was: bool = False,
        progress: Progress = NULL_PROGRESS,
    ) -> RestoreReport:
        """Restore a backup of `path` to a new file. No existing file is overwritten.

        `backup` is a backup id and defaults to the latest. `out` is the new file, by default next
        to `path`. Later votes and erasures are applied to it unless `as_it_was` is true.
        """
        from tsa_desktop.store.recovery.restore import restore_backup

        absolute_path = Path(path).absolute()
        return restore_backup(
            absolute_path, backup, _to_absolute_path(out), progress, backup_only=as_it_was
        )

    @staticmethod
    def check(
        path: StrPath,
        *,
        rescue: bool = True,
        out: StrPath | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> IntegrityReport:
        """Check the file at `path` for corruption without modifying it.

        If it is corrupt and `rescue` is true, recover its votes into the new file `out`, by default
        next to `path`.
        """
        from tsa_desktop.store.recovery.integrity_check import check_file

        return check_file(
            Path(path).absolute(), _to_absolute_path(out), progress, attempt_rescue=rescue
        )

    @detect_corruption
    def erase_tweets(
        self,
        where: TweetFilter,
        *,
        copies: bool = False,
        preview: bool = False,
        progress: Progress = NULL_PROGRESS,
    ) -> ErasureReport:
        """Permanently erase the tweets that match `where`, and all votes on them.

        `where` must have at least one condition. `copies` also erases their retweets and other
        duplicates. With `preview`, report the effect and change nothing.
        """
        from tsa_desktop.annotation.erasure import erase_tweets
        from tsa_desktop.store.selection import select_tweets

        if not where.has_conditions:
            raise InvalidArgumentError(
                "The filter has no conditions. Specify the tweets to erase by a search, an "
                "author or ids."
            )

        def select_tweet_pks() -> list[int]:
            tweet_pks: list[int] = select_tweets(self._store, where).tolist()
            return find_duplicate_pks(self._store, tweet_pks) if copies else tweet_pks

        return erase_tweets(self._project_store, select_tweet_pks, progress, commit=not preview)

    @detect_corruption
    def erase_annotator(
        self, name: str, *, preview: bool = False, progress: Progress = NULL_PROGRESS
    ) -> ErasureReport:
        """Permanently erase the annotator `name` and their votes, notes and timings.

        With `preview`, report the effect and change nothing.
        """
        from tsa_desktop.annotation.erasure import erase_annotator

        return erase_annotator(self._project_store, name, progress, commit=not preview)


def _to_absolute_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).absolute()
