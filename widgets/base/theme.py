"""Every colour, font and spacing. A colour has one meaning.

Query is blue, key orange, value green and attention violet. Positive is pink, negative olive, and
a chance grey. Red marks a mask or an error.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from enum import Enum
from functools import cache
from importlib.resources import files
from string import Template
from typing import Literal, TypeAlias

from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontInfo, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from headscope.widgets.base import sizes
from headscope.widgets.base.per_thread import cache_per_thread

GAP = 8
PADDING = 11
ROW = 21
CHINESE_FONTS = ("PingFang SC", "Microsoft YaHei UI", "Noto Sans CJK SC", "Source Han Sans SC")

Role: TypeAlias = Literal[
    "window", "card", "border", "text", "muted", "future", "distant", "differs", "band", "soft",
    "attention", "query", "key", "value", "danger", "negative", "positive",
]  # fmt: skip


@dataclass(frozen=True)
class Theme:
    """The colours of the light or the dark theme, each named by its role."""

    window: str
    card: str
    border: str
    text: str
    muted: str
    future: str  # cells that a token cannot see
    distant: str  # those that it cannot see because they are too far back
    differs: str  # behind tokens that differ between two texts
    band: str  # behind a group of things on a card
    soft: str  # behind what is chosen
    attention: str
    query: str
    key: str
    value: str
    danger: str
    danger_soft: str
    negative: str
    positive: str
    weight_ramp: tuple[str, ...]
    signed_ramp: tuple[str, ...]
    kinds: tuple[str, ...]  # for things with no order


LIGHT = Theme(
    window="#f2f3f7",
    card="#ffffff",
    border="#dcdfe8",
    text="#1b1e2b",
    muted="#5d667d",
    future="#e9eaee",
    distant="#dcebe6",
    differs="#fdf0c2",
    band="#f7f8fb",
    soft="#ece8fd",
    attention="#5b3fd6",
    query="#1763d6",
    key="#b84a0c",
    value="#0d7d56",
    danger="#c62832",
    danger_soft="#fdecec",
    negative="#77700f",
    positive="#b81a7d",
    weight_ramp=("#f7f5ff", "#9d8ce6", "#4327bd"),
    signed_ramp=("#625c08", "#bdb865", "#f6f6f6", "#e893c6", "#a8106f"),
    kinds=("#e4e5ea", "#9ecbf0", "#f7c978", "#97d8bb", "#f3a6a0", "#c9b6f2", "#ece58a", "#f2b9dc"),
)

DARK = Theme(
    window="#13141b",
    card="#1d1f29",
    border="#363a4b",
    text="#e9eaf2",
    muted="#9fa6bb",
    future="#33353b",
    distant="#24393a",
    differs="#54461a",
    band="#232532",
    soft="#312a59",
    attention="#a592ff",
    query="#6cabff",
    key="#ffa05c",
    value="#4fd0a0",
    danger="#ff7b82",
    danger_soft="#43222a",
    negative="#cfc95a",
    positive="#ff85cf",
    weight_ramp=("#272345", "#6f59d8", "#cfc4ff"),
    signed_ramp=("#d9d46a", "#767223", "#262833", "#9c3673", "#ff93d5"),
    kinds=("#383b47", "#27618f", "#8a6116", "#20704f", "#973d37", "#5d45a3", "#6f6b1c", "#8c3a6b"),
)

_current = LIGHT
_borrowed: ContextVar[Theme | None] = ContextVar("theme", default=None)


def current() -> Theme:
    return _borrowed.get() or _current


def colour(role: Role) -> QColor:
    return _colour(getattr(_borrowed.get() or _current, role))


_colour = cache(QColor)


class Face(Enum):
    """A font's size in pixels, and whether it is bold."""

    TINY = 9, False
    SMALL = 11, False
    SMALL_BOLD = 11, True
    BODY = 12, False
    BOLD = 12, True
    TOKEN = 14, False
    PROSE = 15, False

    __hash__ = object.__hash__  # every text drawn looks one up, and Enum's own hash is slow


@cache
def chinese_fonts() -> list[str]:
    """Returns the families that have Simplified Chinese, the best first.

    Left to itself, Qt takes a Japanese font outside China, where some characters look different.
    """
    families = QFontDatabase.families(QFontDatabase.WritingSystem.SimplifiedChinese)
    return [*(x for x in CHINESE_FONTS if x in families), *families]


@cache_per_thread(len(Face))
def font(face: Face) -> QFont:
    size, bold = face.value
    chosen = QFont("Inter") if QFontDatabase.hasFamily("Inter") else QApplication.font()
    chosen.setFamilies([QFontInfo(chosen).family(), *chinese_fonts()[:1]])
    chosen.setPixelSize(size)
    chosen.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    chosen.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return chosen


def scaled_font(face: Face) -> QFont:
    """Returns a font at the window's scale, for text that no scaled painter draws."""
    scaled = QFont(font(face))
    scaled.setPixelSize(int(face.value[0] * sizes.scale()))
    return scaled


def rescale(scale: float) -> None:
    """Makes everything in the application this many times its usual size."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if scale != sizes.scale():
        sizes.set_scale(scale)
        app.setFont(scaled_font(Face.BODY))
        app.setStyleSheet(_sheet(_current))


def apply(theme: Theme) -> None:
    """Restyle the whole application."""
    global _current
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if not app.styleSheet():
        app.setStyle("Fusion")
        app.setFont(scaled_font(Face.BODY))
    elif theme is _current:
        return
    _current = theme
    app.setPalette(_palette(theme))
    app.setStyleSheet(_sheet(theme))


@contextmanager
def using(theme: Theme) -> Iterator[None]:
    """Makes this thread paint in another theme for a while, as for a light figure in dark mode."""
    token = _borrowed.set(theme)
    try:
        yield
    finally:
        _borrowed.reset(token)


@contextmanager
def styled(widget: QWidget, theme: Theme) -> Iterator[None]:
    """Styles one widget and its children in another theme for a while, far faster than `apply`."""
    if theme is _current:
        yield
        return
    try:
        with using(theme):
            QApplication.setPalette(_palette(theme))
            widget.setStyleSheet(_sheet(theme))
            yield
    finally:
        QApplication.setPalette(_palette(_current))
        widget.setStyleSheet("")


def _sheet(theme: Theme) -> str:
    sheet = files(__package__).joinpath("theme.qss").read_text(encoding="utf-8")
    sheet = re.sub(r"(\d+)px", lambda size: f"{int(int(size[1]) * sizes.scale())}px", sheet)
    return Template(sheet).substitute(asdict(theme))


def _palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.card), QColor(theme.window))
    role = QPalette.ColorRole
    for value, roles in (
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (theme.card, (role.Base, role.ToolTipBase, role.HighlightedText)),
        (theme.attention, (role.Highlight, role.Accent, role.Link)),
        (theme.muted, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(value))
    return palette
