"""Shows a widget larger, with all that it paints."""

from PySide6.QtCore import QDeadlineTimer, QEvent, QObject, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPalette, QResizeEvent, QTransform
from PySide6.QtWidgets import (
    QFrame,
    QGraphicsProxyWidget,
    QGraphicsScene,
    QGraphicsView,
    QStackedLayout,
    QWidget,
)

TRIAL = 1000  # ms after growing, in which having to shrink is put down to the growing itself


class Magnifier(QWidget):
    """Scales a widget up. At normal size it is a plain child, for speed and for screen readers."""

    scaled = Signal()

    def __init__(self, inner: QWidget) -> None:
        super().__init__()
        self.inner, self.wanted, self.scale = inner, 1.0, 1.0
        self.least = QSize()  # of the widget, beyond what its layout needs
        self._proxy: QGraphicsProxyWidget | None = None
        self._grown_from, self._trial = (QSize(), QSize()), QDeadlineTimer(0)
        self._ceilings: dict[tuple[QSize, QSize], float] = {}  # by the room and what it must hold
        self._view = view = QGraphicsView(QGraphicsScene(self))
        view.setFrameShape(QFrame.Shape.NoFrame)
        view.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        view.setAcceptDrops(False)  # the window takes those
        view.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(inner)
        self._pages.addWidget(view)
        inner.installEventFilter(self)

    def magnify(self, wanted: float) -> None:
        self.wanted, self._ceilings, self._trial = wanted, {}, QDeadlineTimer(0)
        if (wanted > 1) != bool(self._proxy):
            focus = self.inner.focusWidget()
            self._embed() if wanted > 1 else self._release()
            if focus:
                focus.setFocus()
        self._fit()

    def _fit(self) -> None:
        """Sets the scale as near to the wanted one as it can be with every part still fitting.

        Growing can itself take room, as when a line wraps. It is then not tried again, or the
        scale would swing for ever.
        """
        least, before = self.inner.minimumSizeHint().expandedTo(self.least), self.scale
        sizes = self.size(), least
        most = min(self.width() / least.width(), self.height() / least.height())
        self.scale = max(1.0, min(self.wanted, most // 0.05 * 0.05))
        self.scale = min(self.scale, max(before, self._ceilings.get(sizes, self.scale)))
        if self.scale > before:
            self._grown_from, self._trial = sizes, QDeadlineTimer(TRIAL)
        elif self.scale < before and not self._trial.hasExpired():
            self._ceilings[self._grown_from] = self.scale
        if self._proxy:
            self._view.setTransform(QTransform.fromScale(self.scale, self.scale))
            self._proxy.setGeometry(
                QRectF(0, 0, self.width() // self.scale, self.height() // self.scale)
            )
            self._view.setSceneRect(self._proxy.geometry())
        if self.scale != before:
            self.scaled.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if self._proxy and event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return False

    def _embed(self) -> None:
        self._pages.removeWidget(self.inner)
        self.inner.setParent(None)
        self._proxy = self._view.scene().addWidget(self.inner)
        self.inner.overrideWindowFlags(
            self.inner.windowFlags() | Qt.WindowType.BypassGraphicsProxyWidget
        )
        self.inner.show()
        self._view.setFocus()

    def _release(self) -> None:
        proxy, self._proxy = self._proxy, None
        assert proxy
        proxy.setWidget(None)  # type: ignore[arg-type]
        self.inner.setParent(self, Qt.WindowType.Widget)
        self._pages.insertWidget(0, self.inner)
        self._pages.setCurrentIndex(0)
        proxy.deleteLater()
