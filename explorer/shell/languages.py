"""Sets the window's language: the one that is requested, or else the system's."""

from functools import cache

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, QTranslator

from headscope.language import LANGUAGES, use_language
from headscope.widgets.base.theme import chinese_fonts

# Not marked for translation: it is shown only when Chinese cannot be.
NO_CHINESE_FONT = (
    "This computer has no Chinese font, so headscope stays in English. Install one, such as Noto "
    "Sans CJK (on Debian or Ubuntu: fonts-noto-cjk), and start headscope again."
)


def switch_language(requested: str, *, needs_font: bool = True) -> str:
    """Switches to a language, or to the system's for "". Returns why that failed, or else ""."""
    code = requested if requested in LANGUAGES else system_language()
    lacks_font = code == "zh" and needs_font and not chinese_fonts()
    use_language("en" if lacks_font else code)
    if code == "zh" and not lacks_font:
        QCoreApplication.installTranslator(_qt_chinese_translator())
    else:
        QCoreApplication.removeTranslator(_qt_chinese_translator())
    return NO_CHINESE_FONT if lacks_font else ""


def system_language() -> str:
    """Returns the first of the system's preferred languages that headscope supports."""
    for locale in map(QLocale, QLocale.system().uiLanguages()):
        if locale.language() in (QLocale.Language.Chinese, QLocale.Language.English):
            return "zh" if locale.script() == QLocale.Script.SimplifiedHanScript else "en"
    return "en"


@cache
def _qt_chinese_translator() -> QTranslator:
    """Returns Qt's own translation of its dialogs, and of the text fields' menus."""
    translator = QTranslator()
    translator.load("qtbase_zh_CN", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath))
    return translator
