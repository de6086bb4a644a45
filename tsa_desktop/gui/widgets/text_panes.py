"""Read-only text panes for a tweet and for guidelines."""

from typing import Any

from PySide6.QtCore import QByteArray, QUrl
from PySide6.QtGui import QTextBlockFormat, QTextCursor, QTextDocument
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from tsa_desktop.gui.widgets.controls import scale_font
from tsa_desktop.gui.widgets.keyboard import ScrollAreaFocusFilter


class TweetView(QPlainTextEdit):
    """Shows a tweet in full as selectable plain text. Key presses go to the enclosing page."""

    def __init__(self, font_scale: float = 1.0) -> None:
        super().__init__()
        self.setObjectName("frameless")
        self.setAccessibleName("Tweet")
        self.setReadOnly(True)
        ScrollAreaFocusFilter(self)
        self.setUndoRedoEnabled(False)
        self.setAcceptDrops(False)
        scale_font(self, font_scale)


class MarkdownView(QTextEdit):
    """Shows untrusted Markdown, with HTML, images and links disabled."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName("frameless")
        self.setAccessibleName(name)
        self.setReadOnly(True)
        ScrollAreaFocusFilter(self)
        self.setAcceptDrops(False)

    def show_markdown(self, text: str) -> None:
        """Render `text` and scroll to its start."""
        document, feature = self.document(), QTextDocument.MarkdownFeature
        document.setIndentWidth(14)
        document.setMarkdown(text, feature.MarkdownDialectGitHub | feature.MarkdownNoHTML)
        block = document.begin()
        while block.isValid():
            cursor, block_format = QTextCursor(block), QTextBlockFormat()
            heading_level = block.blockFormat().headingLevel()
            block_format.setTopMargin(14 if heading_level and block.position() else 3)
            block_format.setBottomMargin(3)
            cursor.mergeBlockFormat(block_format)
            block = block.next()
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def loadResource(self, resource_type: int, name: QUrl | str) -> Any:
        # Returning None would make Qt load the URL itself, which may be on a network share.
        return QByteArray(b" ")
