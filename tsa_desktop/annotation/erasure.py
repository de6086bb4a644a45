"""Erase tweets or an annotator on request, and report where copies of the data remain."""

from collections.abc import Callable, Collection
from dataclasses import replace

from tsa_desktop.domain.backups import AUTOMATIC_BACKUP, ErasureReport
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store import caches
from tsa_desktop.store.backups import policy
from tsa_desktop.store.connection import Store
from tsa_desktop.store.erasure import deletion, traces
from tsa_desktop.store.scratch import remove_abandoned_scratch
from tsa_desktop.store.vote_log import get_annotator


def erase_tweets(
    store: Store, select_pks: Callable[[], Collection[int]], progress: Progress, *, commit: bool
) -> ErasureReport:
    """Erase the tweets that `select_pks` returns. Unless `commit`, only report the effect."""

    def apply_erasure() -> ErasureReport:
        pks = select_pks()
        report = traces.preview_tweet_erasure(store, pks)
        if commit and pks:
            deletion.erase_tweets(store, pks)
        return report

    return _run_erasure(store, apply_erasure, progress, commit=commit)


def erase_annotator(store: Store, name: str, progress: Progress, *, commit: bool) -> ErasureReport:
    """Erase the annotator `name` and their work. Unless `commit`, only report the effect."""

    def apply_erasure() -> ErasureReport:
        annotator = get_annotator(store, name)
        report = traces.preview_annotator_erasure(store, annotator)
        if commit:
            deletion.erase_annotator(store, annotator.id)
        return report

    # Reject an unknown name before the backup is made.
    get_annotator(store, name)
    return _run_erasure(store, apply_erasure, progress, commit=commit)


def _run_erasure(
    store: Store, apply_erasure: Callable[[], ErasureReport], progress: Progress, *, commit: bool
) -> ErasureReport:
    """Call `apply_erasure`. If `commit`, back up first and overwrite the freed bytes afterwards."""
    if not commit:
        with store.allow_cancellation(progress):
            return _add_external_traces(store, apply_erasure())
    policy.back_up_before_deletion(store, "erasing", progress)
    progress.start_stage("Erasing")
    store.execute("PRAGMA secure_delete=ON")
    with store.allow_cancellation(progress), store.begin_write():
        report = _add_external_traces(store, replace(apply_erasure(), erased=True))
        progress.start_final_stage("Clearing the file's unused bytes")
        if report.tweets:
            # The caches are shared by all projects and can be rebuilt.
            caches.clear_word_cache()
            caches.clear_vector_cache()
    remove_abandoned_scratch()
    deletion.vacuum_store(store)
    # This backup's erasure markers keep the erased data out of restored files, even if the project
    # is deleted.
    policy.try_create_backup(store, AUTOMATIC_BACKUP, NULL_PROGRESS)
    return report


def _add_external_traces(store: Store, report: ErasureReport) -> ErasureReport:
    backups, files = traces.list_related_backups(store), traces.find_related_files(store)
    return replace(report, traces=replace(report.traces, backups=backups, files=files))
