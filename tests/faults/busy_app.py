"""Run a job in both of the window's workers, print "working" for each, and wait to be killed."""

import sys

from PySide6.QtWidgets import QApplication

from tests.jobs import sample_jobs
from tsa_desktop.gui.startup import create_main_window
from tsa_desktop.gui.threads import Request

if __name__ == "__main__":
    app, window = QApplication([]), create_main_window()
    for thread, job_name in zip(
        (window.job_thread, window.preview_thread), sys.argv[1:], strict=True
    ):
        thread.progress_updated.connect(lambda update: print("working", flush=True))
        thread.submit(Request(getattr(sample_jobs, job_name)))
    app.exec()
