"""What the app remembers between runs: the State, the layout, and what was opened lately."""

import json
import os
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, QStandardPaths

from headscope.explorer.files import saved
from headscope.explorer.files.disk import write_whole
from headscope.explorer.state import ModelChoice, State
from headscope.models.errors import HeadscopeError

RECENT = 8


def memory_folder() -> Path:
    shared = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("HEADSCOPE_HOME") or Path(shared, "headscope"))


class Memory:
    def __init__(self, folder: Path) -> None:
        with suppress(OSError):  # the first write will say so
            folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "errors.log"
        self._state = folder / f"last{saved.SUFFIX}"
        self._settings = QSettings(str(folder / "settings.ini"), QSettings.Format.IniFormat)

    def recall(self) -> State | None:
        """A file that does not open is moved aside, so that the next write cannot destroy it."""
        try:
            return saved.decode(self._state.read_text("utf-8", "replace"), "Your last session")
        except OSError:
            return None
        except HeadscopeError as error:
            aside = self._state.with_stem("unreadable")
            with suppress(OSError):
                self._state.replace(aside)
            raise HeadscopeError(f"{error} It is kept as {aside}.") from error

    def keep(self, state: State) -> None:
        write_whole(self._state, saved.encode(state))

    def text(self, name: str) -> str:
        value = self._settings.value(name)
        return value if isinstance(value, str) else ""

    def layout(self, name: str) -> QByteArray:
        value = self._settings.value(name)
        return value if isinstance(value, QByteArray) else QByteArray()

    def set(self, name: str, value: str | QByteArray) -> None:
        if self._settings.value(name) != value:
            self._settings.setValue(name, value)
            self._settings.sync()

    @property
    def recent_files(self) -> list[Path]:
        return [Path(path) for path in self._recent("files") if isinstance(path, str)]

    @property
    def recent_models(self) -> list[ModelChoice]:
        models = []
        for entry in self._recent("models"):
            match entry:
                case [str(source), int() | None as n_heads]:
                    models.append(ModelChoice(source, n_heads))
        return models

    def add_file(self, path: Path) -> None:
        paths = dict.fromkeys(map(str, [path.absolute(), *self.recent_files]))
        self.set("recent/files", json.dumps(list(paths)[:RECENT]))

    def add_model(self, choice: ModelChoice) -> None:
        others = [old for old in self.recent_models if old.source != choice.source]
        self.set(
            "recent/models", json.dumps([astuple(each) for each in [choice, *others][:RECENT]])
        )

    def _recent(self, name: str) -> list[object]:
        try:
            entries = json.loads(self.text(f"recent/{name}"))
        except ValueError:
            return []
        return entries if isinstance(entries, list) else []
