"""State shared by the Explore page's tabs: the scope and the available facets."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Signal

from tsa_desktop.domain.charts import (
    ALL_TWEETS_SCOPE,
    GROUPS_PREFIX,
    TASK_PREFIX,
    TOKEN_FACETS,
    ExploreOverview,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project.gui_support import build_word_index

_COUNT_WORDS_JOB_TITLE = "Counting words"


class ExploreState(QObject):
    """The scope and the project overview that the Explore page's tabs share.

    Every change to the scope or the project increments `version` and emits `changed`.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace = workspace
        self.scope = ALL_TWEETS_SCOPE
        self.overview = ExploreOverview(0, False, True, ())
        self.version = 0
        self._word_count_requested = self._word_count_finished = False

    def notify_changed(self) -> None:
        """Increment `version` and emit `changed`."""
        self.version += 1
        self.changed.emit()

    def list_facets(self, predicate: Callable[[str], bool] = bool) -> list[tuple[str, str]]:
        """Return `(key, title)` for each available facet whose key satisfies `predicate`."""
        return [(facet.key, facet.title) for facet in self.overview.facets if predicate(facet.key)]

    def has_facet(self, key: str) -> bool:
        """Return whether the facet `key` is available."""
        return any(facet.key == key for facet in self.overview.facets)

    @property
    def task_facet_key(self) -> str:
        """The facet key of the current task's predictions."""
        return TASK_PREFIX + self.scope.where.task

    @property
    def has_word_counts(self) -> bool:
        """Whether the words of all tweets have been counted."""
        return self.overview.words_ready or self._word_count_finished

    @property
    def is_counting_words(self) -> bool:
        """Whether the word count job is running."""
        return self.workspace.is_job_pending(_COUNT_WORDS_JOB_TITLE)

    @property
    def is_word_count_interrupted(self) -> bool:
        """Whether the word count job was started but ended without finishing."""
        return self._word_count_requested and not (self.has_word_counts or self.is_counting_words)

    def is_waiting_for_word_counts(self, *facet_keys: str) -> bool:
        """Return whether any of `facet_keys` needs word counts that are not available yet.

        If so, start the word count job, unless it was already requested.
        """
        needs_word_counts = any(
            key in TOKEN_FACETS or key.startswith(GROUPS_PREFIX) for key in facet_keys
        )
        if needs_word_counts and not (self.has_word_counts or self._word_count_requested):
            self.count_words()
        return needs_word_counts and not self.has_word_counts

    def count_words(self) -> None:
        """Start the job that counts the words of all tweets."""
        self._word_count_requested = True
        self.workspace.submit_job(_COUNT_WORDS_JOB_TITLE, build_word_index, self._on_words_counted)

    def set_overview(self, overview: ExploreOverview) -> None:
        """Store `overview` and emit `changed`. Added tweets invalidate the word counts."""
        if overview.tweets > self.overview.tweets:
            self._word_count_requested = self.is_counting_words
            self._word_count_finished = False
        self.overview = overview
        self.notify_changed()

    def _on_words_counted(self, _: None) -> None:
        self._word_count_finished = True


def move_to_front[T](options: Iterable[tuple[T, str]], value: T) -> list[tuple[T, str]]:
    """Return the `(value, title)` pairs in `options`, with the pair for `value` first."""
    return sorted(options, key=lambda option: option[0] != value)
