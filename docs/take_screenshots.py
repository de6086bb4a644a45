"""Regenerate the manual's screenshots: python docs/take_screenshots.py.

They show the sample project's model-written tweets. The script needs a display, such as Xvfb.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import ImageOps, ImageQt
from PySide6.QtCore import QRect
from PySide6.QtGui import QFont
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from tests.gui.driver import open_page
from tsa_desktop import Plan, Project
from tsa_desktop.annotation.sample_project import write_sample_tweets
from tsa_desktop.gui.startup import create_main_window
from tsa_desktop.gui.theme import apply_theme

DOCS_DIRECTORY = Path(__file__).resolve().parent
TWEET_COUNT = 40
IMAGE_WIDTH = 700


def save_screenshot(widget: QWidget, relative_path: str, region: QRect) -> None:
    """Save `region` of `widget` to `relative_path` under docs/, scaled and with a border."""
    QTest.qWait(300)
    image = ImageQt.fromqpixmap(widget.grab(region)).convert("RGB")
    height = image.height * IMAGE_WIDTH // image.width
    framed_image = ImageOps.expand(image.resize((IMAGE_WIDTH - 2, height)), 1, "#98a1b0")
    framed_image.quantize(128, method=2).save(DOCS_DIRECTORY / relative_path, optimize=True)


def main(work_directory: Path) -> None:
    """Create a packet and the sample project in `work_directory`, and take screenshots of both."""
    os.environ["TSA_HOME"] = str(work_directory)
    with Project.create(work_directory / "Online learning.tsa") as project:
        project.import_files(write_sample_tweets(work_directory / "tweets.csv"))
        distribution = project.hand_out(
            Plan(("Annotator 1",), size=TWEET_COUNT, seed=2), work_directory
        )
    QApplication.setFont(QFont("Noto Sans", 10))
    window = create_main_window()
    apply_theme("light")
    window.resize(1000, 480)
    window.show()
    page = open_page(window, distribution.shares[0].files[0], "label")
    QTest.keyClicks(page.panel, "34")
    save_screenshot(page, "annotators/labelling.png", page.rect())
    QTest.keyClicks(page.panel, "3" * (TWEET_COUNT - 2))
    save_screenshot(page, "annotators/finished.png", page.rect().adjusted(0, 0, 0, -110))
    Project.create_sample(work_directory / "Sample.tsa").close()
    window.resize(1366, 720)
    open_page(window, work_directory / "Sample.tsa", "tweets")
    window.grab().save(str(DOCS_DIRECTORY / "window.png"))
    window.close()


if __name__ == "__main__":
    app = QApplication([])
    # Avoid the system's temporary directory: the window warns about a packet stored there.
    with TemporaryDirectory(dir=Path.home()) as temporary_directory:
        main(Path(temporary_directory))
