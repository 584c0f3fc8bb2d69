"""Every colour, font and spacing. A colour has one meaning.

Query is blue, key orange, value green and attention violet. Positive is pink, negative teal, and
a probability grey. Red marks a mask or an error.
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

import fontpkg
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from headscope.widgets.base import sizes
from headscope.widgets.base.per_thread import cache_per_thread

GAP = 8
PADDING = 11
ROW = 21
TYPEFACE = "Inter"
SYMBOL_TYPEFACE = "JetBrains Mono"  # for the few signs that Inter lacks, such as ⟨ and ▾
# No ligatures, which would draw a user's -> as an arrow; and an I that differs from an l.
FONT_FEATURES = {"calt": 0, "ss04": 1}
CHINESE_FONTS = ("PingFang SC", "Microsoft YaHei UI", "Noto Sans CJK SC", "Source Han Sans SC")

Role: TypeAlias = Literal[
    "window", "card", "border", "text", "muted", "future", "distant", "differs", "band", "soft",
    "attention", "query", "key", "value", "danger", "negative", "positive",
]  # fmt: skip
"""What a colour is used for: the name of a field of Theme."""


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
    soft: str  # behind what is selected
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
    negative="#0b7396",
    positive="#bd3569",
    weight_ramp=("#f7f5ff", "#9d8ce6", "#4327bd"),
    signed_ramp=("#0a6383", "#7fc0d6", "#f6f6f8", "#eda0bb", "#ad2658"),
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
    negative="#5cc8e6",
    positive="#ff8fb5",
    weight_ramp=("#272345", "#6f59d8", "#cfc4ff"),
    signed_ramp=("#76d6f0", "#226d84", "#262833", "#9a3a5e", "#ff9cbe"),
)

_current = LIGHT
_thread_override: ContextVar[Theme | None] = ContextVar("theme", default=None)


def current() -> Theme:
    return _thread_override.get() or _current


def colour(role: Role) -> QColor:
    return _cached_qcolor(getattr(_thread_override.get() or _current, role))


_cached_qcolor = cache(QColor)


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
    preferred = [family for family in CHINESE_FONTS if family in families]
    return preferred + families


@cache
def _load_typefaces() -> None:
    # Given the file's name and not its bytes, Qt on Linux finds only the regular weight.
    for family in (TYPEFACE, SYMBOL_TYPEFACE):
        QFontDatabase.addApplicationFontFromData(fontpkg.path(family).read_bytes())


@cache_per_thread(len(Face))
def font(face: Face) -> QFont:
    size, is_bold = face.value
    _load_typefaces()
    new_font = QFont([TYPEFACE, SYMBOL_TYPEFACE, *chinese_fonts()[:1]])
    for tag, value in FONT_FEATURES.items():
        new_font.setFeature(QFont.Tag(tag), value)
    new_font.setPixelSize(size)
    new_font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
    new_font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return new_font


def scaled_font(face: Face) -> QFont:
    """Returns a font at the window's scale, for text that no scaled painter draws."""
    size, _ = face.value
    scaled = QFont(font(face))
    scaled.setPixelSize(int(size * sizes.scale()))
    return scaled


def icon() -> QIcon:
    return QIcon(str(files(__package__).joinpath("icon.svg")))


def rescale(scale: float) -> None:
    """Makes everything in the application this many times its usual size."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if scale != sizes.scale():
        sizes.set_scale(scale)
        app.setFont(scaled_font(Face.BODY))
        app.setStyleSheet(_style_sheet(_current))


def apply(theme: Theme) -> None:
    """Restyles the whole application."""
    global _current
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if not app.styleSheet():
        app.setStyle("Fusion")
        app.setWindowIcon(icon())
        app.setFont(scaled_font(Face.BODY))
    elif theme is _current:
        return
    _current = theme
    app.setPalette(_palette(theme))
    app.setStyleSheet(_style_sheet(theme))


@contextmanager
def using(theme: Theme) -> Iterator[None]:
    """Makes this thread paint in another theme for a while, as for a light figure in dark mode."""
    token = _thread_override.set(theme)
    try:
        yield
    finally:
        _thread_override.reset(token)


def _style_sheet(theme: Theme) -> str:
    sheet = files(__package__).joinpath("theme.qss").read_text(encoding="utf-8")
    sheet = re.sub(r"(\d+)px", lambda match: f"{int(int(match[1]) * sizes.scale())}px", sheet)
    return Template(sheet).substitute(asdict(theme))


def _palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.card), QColor(theme.window))
    qt_role = QPalette.ColorRole
    for value, roles in (
        (theme.text, (qt_role.WindowText, qt_role.Text, qt_role.ButtonText, qt_role.ToolTipText)),
        (theme.card, (qt_role.Base, qt_role.ToolTipBase, qt_role.HighlightedText)),
        (theme.attention, (qt_role.Highlight, qt_role.Accent, qt_role.Link)),
        (theme.muted, (qt_role.PlaceholderText,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(value))
    return palette
