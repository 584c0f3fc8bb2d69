"""The manual and the glossary, in a window of their own."""

import re
from importlib.resources import files

from PySide6.QtCore import QByteArray, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextDocument
from PySide6.QtWidgets import QTextBrowser, QWidget

from headscope.language import language, tr, translated
from headscope.widgets.base.glossary import GLOSSARY

WIDTH = 860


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
        self.anchorClicked.connect(self._follow)
        first = "zh.md" if language() == "zh" else "window.md"
        self.setSource(QUrl.fromLocalFile(str(files("headscope.manual") / first)))

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        """Loads a resource, and scales a picture down if it is too wide for the window."""
        loaded = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return loaded
        image = QImage.fromData(loaded) if isinstance(loaded, QByteArray) else QImage()
        smooth = Qt.TransformationMode.SmoothTransformation
        return image.scaledToWidth(WIDTH - 70, smooth) if image.width() > WIDTH - 70 else image

    def _follow(self, link: QUrl) -> None:
        """Follows a link. Qt gives headings no anchors, so they are found by their words."""
        page = self.source().resolved(link)
        if not page.path().endswith(".md"):
            QDesktopServices.openUrl(page)
            return
        self.setSource(QUrl.fromLocalFile(page.toLocalFile()))
        block = self.document().begin()
        while block.isValid():
            name = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and name == link.fragment():
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(int(top))
            block = block.next()


def glossary(parent: QWidget) -> TextWindow:
    reader = TextWindow(parent, tr("Glossary"))
    reader.setMarkdown(
        "\n\n".join(f"**{translated(each.term)}**: {translated(each.meaning)}" for each in GLOSSARY)
    )
    reader.setStyleSheet("QTextBrowser { font-size: 16px; }")
    return reader
