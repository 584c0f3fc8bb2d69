"""The manual and the glossary, in a window of their own."""

import re
from importlib.resources import files

from PySide6.QtCore import QByteArray, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextDocument
from PySide6.QtWidgets import QTextBrowser, QWidget

from headscope.language import current_language, tr, translated
from headscope.widgets.base.glossary import GLOSSARY

WIDTH = 860
MAX_IMAGE_WIDTH = WIDTH - 70


class TextWindow(QTextBrowser):
    """A window of its own for reading text, which is deleted when it closes."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowFlag(Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.resize(WIDTH, min(720, parent.height()))
        self.document().setDocumentMargin(18)


class Manual(TextWindow):
    """The window that shows the manual's Markdown pages."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, tr("Manual"))
        self.setOpenLinks(False)
        self.anchorClicked.connect(self._follow_link)
        first_page = "zh.md" if current_language() == "zh" else "window.md"
        self.setSource(QUrl.fromLocalFile(str(files("headscope.manual") / first_page)))

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        """Loads a resource, and scales a picture down if it is too wide for the window."""
        loaded = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return loaded
        image = QImage.fromData(loaded) if isinstance(loaded, QByteArray) else QImage()
        if image.width() > MAX_IMAGE_WIDTH:
            return image.scaledToWidth(MAX_IMAGE_WIDTH, Qt.TransformationMode.SmoothTransformation)
        return image

    def _follow_link(self, link: QUrl) -> None:
        """Follows a link. Qt gives headings no anchors, so they are found by their text."""
        page = self.source().resolved(link)
        if not page.path().endswith(".md"):
            QDesktopServices.openUrl(page)
            return
        self.setSource(QUrl.fromLocalFile(page.toLocalFile()))
        block = self.document().begin()
        while block.isValid():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == link.fragment():
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(int(top))
            block = block.next()


def glossary_window(parent: QWidget) -> TextWindow:
    window = TextWindow(parent, tr("Glossary"))
    paragraphs = (
        f"**{translated(entry.term)}**: {translated(entry.meaning)}" for entry in GLOSSARY
    )
    window.setMarkdown("\n\n".join(paragraphs))
    window.setStyleSheet("QTextBrowser { font-size: 16px; }")
    return window
