"""The annotator guide in the Help menu."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QTextDocument

from tests.gui.driver import get_top_dialog


def test_f1_opens_guide_with_images(window, qtbot):
    qtbot.waitUntil(window.isActiveWindow)
    qtbot.keyClick(window, Qt.Key.Key_F1)
    guide_dialog = get_top_dialog(window)
    assert guide_dialog.windowTitle() == "Guide for annotators"
    assert "Save a copy to send back" in guide_dialog.browser.toPlainText()
    document = guide_dialog.browser.document()
    image_names = [
        text_format.toImageFormat().name()
        for text_format in document.allFormats()
        if text_format.isImageFormat()
    ]
    resource_type = QTextDocument.ResourceType.ImageResource
    assert [document.resource(resource_type, QUrl(name)).width() for name in image_names] == [
        700,
        700,
    ]
