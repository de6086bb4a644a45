"""`Project` methods that preserve votes when another program moves or overwrites the file."""

from pathlib import Path

from tsa_desktop.annotation import file_recovery
from tsa_desktop.project.base import ProjectBase, detect_corruption
from tsa_desktop.store.session_journal import JOURNAL_BATCH_SIZE


class FileRecoveryMixin(ProjectBase):
    """Detection of, and recovery from, external changes to the open file."""

    @property
    def is_writable(self) -> bool:
        """Whether the file can be modified at its current location."""
        return file_recovery.is_writable(self.path)

    @property
    def is_temporary(self) -> bool:
        """Whether the file is in a temporary directory, such as that of a mail or zip program."""
        return file_recovery.is_temporary(self.path)

    @property
    def is_displaced(self) -> bool:
        """Whether the file has been moved, deleted or replaced since it was opened."""
        return self._store.has_moved

    @detect_corruption
    def keep_displaced(self) -> Path:
        """Save a recovery copy of a displaced file in the data directory, and return its path.

        Call this before `close`, while the original contents are still readable.
        """
        return file_recovery.save_recovery_copy(self._store)

    @detect_corruption
    def record_outside_changes(self) -> bool:
        """Journal one batch of other connections' new rows, and return whether more remain.

        `lost_answers` covers only journalled rows. Changes made through this object are always
        journalled.
        """
        return self._journal.record_new_rows(JOURNAL_BATCH_SIZE)

    @detect_corruption
    def lost_answers(self) -> int:
        """Count the tweets that lost work since opening, when an older copy overwrote the file."""
        return self._journal.count_lost_tweets()

    @detect_corruption
    def settle_lost_answers(self, *, put_back: bool = True) -> None:
        """Restore the work counted by `lost_answers`, or discard it if `put_back` is false.

        The tweets, tasks and rounds that it depends on are restored with it.
        """
        if put_back:
            self._journal.restore_lost_work()
        else:
            self._journal.discard_lost_work()
