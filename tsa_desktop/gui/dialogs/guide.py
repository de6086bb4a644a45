"""The annotator guide in the Help menu, rendered from docs/annotators.md."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QTextBlockFormat, QTextCursor
from PySide6.QtWidgets import QTextBrowser, QWidget

from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.gui.widgets.dialogs import Dialog

# Fits the widest image, the margins and the scroll bar.
_WIDTH, _HEIGHT = 830, 760
_IMAGE_PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"


class GuideDialog(Dialog):
    """Shows the bundled annotator guide."""

    def __init__(self, parent: QWidget) -> None:
        guide_path = get_resource_directory("docs") / "annotators.md"
        title, _, markdown = guide_path.read_text(encoding="utf-8").partition("\n")
        browser = QTextBrowser(openLinks=False)
        browser.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        browser.setAccessibleName("Guide")
        browser.document().setDocumentMargin(16)
        browser.document().setBaseUrl(QUrl.fromLocalFile(guide_path))
        browser.setMarkdown(markdown)
        block = browser.document().begin()
        while block.isValid():
            if block.blockFormat().headingLevel() or block.text() == _IMAGE_PLACEHOLDER:
                block_format = QTextBlockFormat()
                block_format.setTopMargin(16)
                block_format.setBottomMargin(16 if block.text() == _IMAGE_PLACEHOLDER else 0)
                QTextCursor(block).mergeBlockFormat(block_format)
            block = block.next()
        super().__init__(parent, title.lstrip("# "), (browser, 1), ok_text="Close", cancel_text="")
        self.browser = browser
        self.resize(_WIDTH, _HEIGHT)
        browser.setFocus()
