"""The main window, which assembles the panels and the menus."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import (
    QAction,
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeySequence,
    QResizeEvent,
)
from PySide6.QtWidgets import QApplication, QMainWindow, QMenuBar, QWidget

from headscope.explorer.document.document import Document
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.panels.grid import GridPanel
from headscope.explorer.panels.head_card import HeadsPanel
from headscope.explorer.panels.notes import NotesPanel
from headscope.explorer.panels.predictions import PredictionsPanel
from headscope.explorer.panels.text import TextPanel
from headscope.explorer.panels.timeline import TimelineBar
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.session import Session
from headscope.explorer.session.store import Store
from headscope.explorer.shell import menus
from headscope.explorer.shell.bug_report import bug_report
from headscope.explorer.shell.centre import ViewsPanel
from headscope.explorer.shell.error_log import log_to
from headscope.explorer.shell.examples import EXAMPLES_BY_QUESTION
from headscope.explorer.shell.file_menu import FileMenu
from headscope.explorer.shell.folding import RIGHT_COLUMN, crowded_out, parts_in_use
from headscope.explorer.shell.head_strip import HeadStrip
from headscope.explorer.shell.keys import shortcuts
from headscope.explorer.shell.languages import switch_language
from headscope.explorer.shell.model_menu import ModelMenu
from headscope.explorer.shell.notices import Notices
from headscope.explorer.shell.pairs_menu import PairsMenu
from headscope.explorer.shell.presenter import Fillable, Presenter
from headscope.explorer.shell.rail import Rail
from headscope.explorer.shell.remarks import RemarksBanner
from headscope.explorer.shell.status import StatusBar
from headscope.explorer.shell.tour.guide import Tour
from headscope.explorer.shell.tour.stops import Part
from headscope.explorer.tables.files import dropped_tables
from headscope.language import tr
from headscope.models.errors import HeadscopeError
from headscope.models.loading.catalog import is_model_path
from headscope.widgets.base import theme
from headscope.widgets.base.layout import ScrollArea, column, row, widget_with
from headscope.widgets.base.sizes import apply_scaled, px, scale
from headscope.widgets.controls.banner import BannerStack, Offer
from headscope.widgets.controls.buttons import Keys, add_action, button, restyle
from headscope.widgets.controls.splitter import Splitter

AUTOSAVE_INTERVAL_MS = 1000  # this much work is lost if the app is killed
DEFAULT_SIZE = QSize(1440, 900)
TITLE_BAR_SIZE = QSize(0, 32)  # an allowance: the real height is not known before it shows
MIN_HEADS_WIDTH = 300  # in a scaled window
DEFAULT_SPLITTER_SIZES = {"rows": (172, 660), "columns": (360, 660, 350), "right": (428, 224)}


class Window(QMainWindow):
    """The main window. It owns the Document, the Store and the Session."""

    def __init__(
        self, state: State, preferences: Preferences, device: str = "cpu", language: str = ""
    ) -> None:
        """`language` overrules the one in the preferences, for as long as this window is open."""
        super().__init__()
        self.preferences = preferences
        self._device = device
        log_to(preferences.log)
        self._apply_theme()
        self.document = Document(state, preferences)
        self._build(language or preferences.text("language"))
        self.setMinimumSize(1000, 560)
        self.setAcceptDrops(True)
        if not self.restoreGeometry(preferences.layout("layout/window")):
            self.resize(DEFAULT_SIZE.boundedTo(self.screen().availableSize() - TITLE_BAR_SIZE))
        self._restore_layout()
        self._is_autosave_failing = False
        self._can_discard_work = False  # whether to close even if the draft cannot be written
        self._was_interrupted = False
        self._is_put_away = False
        self._autosave_timer = QTimer(self, interval=AUTOSAVE_INTERVAL_MS)
        self._autosave_timer.timeout.connect(self._autosave)
        self._autosave_timer.start()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.applicationStateChanged.connect(self._come_back)
        self.text.editor.setFocus()

    def open(self, path: Path) -> None:
        """Opens a model, a table of pairs or a document, whichever the path holds."""
        if is_model_path(path):
            self.models.open(str(path.absolute()))
            return
        try:
            tables = dropped_tables(path)
        except HeadscopeError as error:
            self.notices.show_error(str(error))
            return
        if tables:
            self.pairs.take(tables)
        else:
            self.files.open(path)

    def choose_theme(self, name: str) -> None:
        self.preferences.set("theme", name)
        self._apply_theme()

    def choose_language(self, code: str) -> None:
        """Builds the panels and menus anew. The document, its history and the open model stay."""
        self.preferences.set("language", code)
        if not self.session.exporter.finish():  # the banner will say why
            return
        self._autosave()
        engine = self.session.open_engine
        stop_index = self.tour.number
        guess_index = self.tour.guess_index
        self.session.close()
        old_objects = (
            self.takeCentralWidget(),
            self.menuBar(),
            self._banners,
            self.files,
            self.session,
            self.store,
        )
        for old_object in filter(None, old_objects):
            old_object.deleteLater()
        self.setMenuBar(QMenuBar())
        self._build(code)
        self._restore_layout()
        if engine:
            self.session.adopt(engine)
        self.store.show(None)
        self.document.changed()
        if self.document.is_aside:
            self.tour.narrate_stop(stop_index, guess_index)
        self.text.editor.setFocus()

    def reset_layout(self) -> None:
        for name, splitter in self.splitters.items():
            splitter.setSizes(DEFAULT_SPLITTER_SIZES[name])

    def close_anyway(self) -> None:
        self._can_discard_work = True
        self.close()

    def interrupt(self) -> None:
        """Closes the window on a signal, such as Ctrl+C.

        If the draft cannot be written, the first signal is refused and the second discards it.
        """
        self._can_discard_work = self._was_interrupted
        self._was_interrupted = True
        is_closed = self._quit()
        if not is_closed:  # an export that fails refuses only the first attempt
            is_closed = self.close()
        if not is_closed:
            print("headscope: your work cannot be kept. See the window.", file=sys.stderr)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._autosave(is_leaving=True)
        if self.document.autosave.unwritten and not self._can_discard_work:
            self.notices.ask(
                tr(
                    "Your work could not be kept as a draft, and would be lost. Make room on the "
                    "disk, or save it somewhere else. Earlier work is under File → Open recent."
                ),
                Offer(tr("Save as…"), tr("Save the work on screen to a file"), self.files.save_as),
                Offer(tr("Close anyway"), tr("Lose what was not kept"), self.close_anyway),
            )
            event.ignore()
            return
        self.hide()  # at once, though the threads may take a moment
        if not self.session.exporter.finish():  # the banner will say why
            self.show()
            event.ignore()
            return
        self._autosave_timer.stop()
        self.document.autosave.release()
        theme.rescale(1)  # the scale is the application's, and another window may follow
        self.session.close()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if scale() > 1:
            self._arrange_panels()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.open(Path(url.toLocalFile()))
                event.acceptProposedAction()

    def _build(self, language: str) -> None:
        language_problem = switch_language(language)
        self.store = Store(self.document, self)
        self.session = Session(self.store, self._device, self)
        self._build_panels()
        self._build_menus(language)
        self._show_title()
        self.store.changed.connect(self._show_title)
        if language_problem:
            self.notices.report(HeadscopeError(language_problem))

    def _build_panels(self) -> None:
        store = self.store
        session = self.session
        self.models = ModelMenu(session, self.preferences)
        self.notices = Notices(session, self.models.ask_for_setting)
        self.body = QWidget()
        self.tour = Tour(session, self.body)
        self.tour_button = button(tr("Tour"), tr("A few steps through the idea"), self.tour.begin)
        self._update_tour_button()
        self.tour.moved.connect(partial(self.preferences.set, "toured", "yes"))
        self.tour.moved.connect(self._update_tour_button)
        self.rail = Rail(store)
        self.pairs = PairsMenu(session, self.notices)
        self.text = TextPanel(
            session, EXAMPLES_BY_QUESTION, self.models, self.pairs, self.tour_button
        )
        self.heads = HeadsPanel(session)
        self.notes = NotesPanel(store)
        self.grid = GridPanel(store)
        self.predictions = PredictionsPanel(store)
        under_grid_layout = column(self.predictions, spacing=theme.GAP)
        self.views = ViewsPanel(session, under_grid_layout)
        self.status = StatusBar(session)
        self.timeline = TimelineBar(session)

        self._under_grid = widget_with(under_grid_layout)
        right = Splitter(Qt.Orientation.Vertical, self.grid, self._under_grid)
        columns = Splitter(Qt.Orientation.Horizontal, self.heads, self.views, right)
        rows = Splitter(Qt.Orientation.Vertical, self.text, columns)
        rows.favour_second(up_to=DEFAULT_SIZE.height())
        columns.favour_second(up_to=DEFAULT_SIZE.width())
        store.changed.connect(self._arrange_panels)
        self.text.wants.connect(rows.lend)
        self.splitters = {"rows": rows, "columns": columns, "right": right}
        main_row = row(self.rail, rows, spacing=theme.GAP)
        main_row.setStretchFactor(rows, 1)
        layout = column(
            self.tour,
            self.notes,
            main_row,
            self.timeline,
            spacing=theme.GAP,
        )
        layout.setStretchFactor(main_row, 1)
        apply_scaled(layout.setContentsMargins, theme.GAP, theme.GAP, theme.GAP, 0)
        self.body.setLayout(layout)
        self.presenter = Presenter(
            self,
            self.status.announce,
            rows,
            self._fillable_panels(),
            self.views,
            self._arrange_panels,
        )
        self.tour.moved.connect(partial(self.presenter.fill, None))  # a stop needs all its panels
        self.tour.moved.connect(self._arrange_panels)
        self.scroll_area = ScrollArea(self.body)
        self.strip = HeadStrip(store)
        self.setCentralWidget(widget_with(column(self.scroll_area, self.strip, spacing=0)))
        self.strip.hide()
        self.setStatusBar(self.status)
        self.remarks = RemarksBanner(store)
        banners = self.notices.model, self.notices.error, self.remarks
        self._banners = BannerStack(self, self.strip, *banners)

    def _update_tour_button(self) -> None:
        is_first_time = not self.preferences.text("toured")
        self.tour_button.setText(tr("Take the tour") if is_first_time else tr("Tour"))
        restyle(self.tour_button, "inviting", is_first_time)

    def _fillable_panels(self) -> list[Fillable]:
        return [
            Fillable(tr("The text and tokens"), self.text, QSize(840, 360)),
            Fillable(tr("All heads"), self.heads, QSize(500, 640)),
            Fillable(tr("The centre view"), self.views, QSize(1100, 600)),
            Fillable(tr("The attention grid"), self.grid, QSize(500, 460)),
            Fillable(tr("The next token"), self.predictions, QSize(500, 350)),
        ]

    def _build_menus(self, language: str) -> None:
        self.files = FileMenu(self.session, self.preferences, self.notices, self)
        self.files.status_message.connect(self.status.announce)
        self.files.addSeparator()
        self.files.addMenu(self.models.menu()).setText(tr("&Model"))
        self.files.addSeparator()
        self._add_closing_actions()
        menu_bar = self.menuBar()
        menu_bar.addMenu(self.files)
        edit_menu = menu_bar.addMenu(tr("&Edit"))
        menus.fill_edit_menu(edit_menu, self.store, self.text.editor)
        add_action(
            edit_menu,
            tr("Write &notes"),
            tr("A few lines that are saved with the file"),
            self.notes.write,
        )
        view_menu = menu_bar.addMenu(tr("&View"))
        menus.fill_view_menu(view_menu, self.store)
        view_menu.addSeparator()
        self.presenter.add_actions(view_menu)
        view_menu.addSeparator()
        menus.fill_theme_menu(view_menu, self.preferences.text("theme"), self.choose_theme)
        menus.fill_language_menu(view_menu, language, self.choose_language)
        add_action(
            view_menu,
            tr("Reset the &layout"),
            tr("Give the panels their usual sizes"),
            self.reset_layout,
        )
        menus.fill_heads_menu(menu_bar.addMenu(tr("He&ads")), self.store, self)
        menus.fill_help_menu(menu_bar.addMenu(tr("&Help")), self, self.tour, self._copy_bug_report)

    def _add_closing_actions(self) -> None:
        quit_keys: list[Keys] = [QKeySequence.StandardKey.Quit, "Ctrl+Q"]
        if keys := shortcuts().hide_window:
            tip = tr("A click in the Dock brings it back")
            put_away = add_action(self.files, tr("Close window"), tip, self._put_away, keys)
            put_away.setShortcutContext(Qt.ShortcutContext.ApplicationShortcut)
            # The menu bar stays, and what it does must be seen.
            self.menuBar().triggered.connect(
                lambda action: None if action is put_away else self._come_back()
            )
        else:
            quit_keys.append(QKeySequence.StandardKey.Close)
        tip = tr("Your work is remembered")
        action = add_action(self.files, tr("&Quit"), tip, self._quit, *quit_keys)
        action.setMenuRole(QAction.MenuRole.QuitRole)

    def _put_away(self) -> None:
        """Closes the window in front, as on a Mac: the application goes on."""
        in_front = QApplication.activeWindow()
        if in_front and in_front is not self:
            in_front.close()
        else:
            self._autosave(is_leaving=True)
            self._is_put_away = True
            self.hide()

    def _come_back(
        self, state: Qt.ApplicationState = Qt.ApplicationState.ApplicationActive
    ) -> None:
        if self._is_put_away and state == Qt.ApplicationState.ApplicationActive:
            self._is_put_away = False
            self.show()

    def _quit(self) -> bool:
        self._come_back()  # Qt ends only when a window that is on show closes
        return self.close()

    def _copy_bug_report(self) -> None:
        QApplication.clipboard().setText(bug_report(self.store.model_info, self._device))
        self.status.announce(tr("Copied the details. They have none of your text."))

    def _arrange_panels(self) -> None:
        """Hides the panels that the view or the tour's stop does not use, or that do not fit."""
        panes = self.store.state.view.panes
        room = self.size() / scale()
        # The tour points at the side panels, so during it the window scrolls instead.
        may_crowd = scale() > 1 and not (self.presenter.filling or self.document.is_aside)
        crowded = crowded_out(panes, room) if may_crowd else Part(0)
        shown = parts_in_use(panes) & self.tour.visible_parts & ~crowded
        widgets = {
            Part.HEADS: self.heads,
            Part.VIEW: self.views,
            Part.GRID: self.grid,
            Part.UNDER_GRID: self._under_grid,
            RIGHT_COLUMN: self.splitters["right"],
        }
        self.strip.setVisible(bool(crowded) and self.store.state.view is not View.HAND)
        self.text.leave_room(room.width(), is_alone=self.presenter.filling is self.text)
        self.views.leave_room(room.width())
        self.heads.setMinimumWidth(px(MIN_HEADS_WIDTH) if scale() > 1 else 0)
        self.presenter.arrange([widget for part, widget in widgets.items() if not part & shown])
        if not self.presenter.filling:
            self.splitters["rows"].fold(Pane.TOKENS not in panes)

    def _show_title(self) -> None:
        """Shows the file's name in the title. Qt turns [*] into its sign of unsaved changes."""
        path = self.document.path
        title = "headscope"
        if path:
            escaped_name = path.name.replace("[*]", "[*][*]")
            title = f"{escaped_name}[*] – headscope"
        if title != self.windowTitle():
            self.setWindowModified(False)
            self.setWindowTitle(title)
        self.setWindowModified(self.document.is_modified)

    def _apply_theme(self) -> None:
        theme_name = self.preferences.text("theme")
        if theme_name in ("light", "dark"):
            is_dark = theme_name == "dark"
        else:
            is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        theme.apply(theme.DARK if is_dark else theme.LIGHT)

    def _restore_layout(self) -> None:
        self.reset_layout()
        for name, splitter in self.splitters.items():
            splitter.restoreState(self.preferences.layout(f"layout/{name}"))

    def _autosave(self, *, is_leaving: bool = False) -> None:
        """Saves the window's layout, and a draft of the document."""
        if self.isVisible() and self.presenter.is_usual:
            self.preferences.set("layout/window", self.saveGeometry())
            for name, splitter in self.splitters.items():
                self.preferences.set(f"layout/{name}", splitter.chosen_sizes)
        try:
            self.document.remember(is_leaving=is_leaving)
        except HeadscopeError as error:
            if not self._is_autosave_failing:  # report only the first of a run of failures
                self.notices.report(
                    HeadscopeError("Your work cannot be remembered. {reason}", reason=error)
                )
            self._is_autosave_failing = True
        else:
            self._is_autosave_failing = False
