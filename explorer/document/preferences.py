"""What the app remembers between runs, beside the work: the layout, and what was opened lately."""

import json
import os
from contextlib import suppress
from dataclasses import astuple, fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from PySide6.QtCore import QByteArray, QSettings, QStandardPaths

from headscope.explorer.document.model_choice import ModelChoice

MAX_RECENT = 8


def preferences_folder() -> Path:
    shared = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("HEADSCOPE_HOME") or Path(shared, "headscope"))


@cache
def _model_choice_adapter() -> TypeAdapter[ModelChoice]:
    return TypeAdapter(ModelChoice)


class Preferences:
    """Stores the layout, the theme and the recent files and models in a settings file."""

    def __init__(self, folder: Path) -> None:
        with suppress(OSError):  # the first write reports the failure
            folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.log = folder / "errors.log"
        self._settings = QSettings(str(folder / "settings.ini"), QSettings.Format.IniFormat)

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
        """Returns the models that were opened lately, newest first.

        Each is stored as a list of its fields in order, of which the last may be missing.
        """
        models = []
        names = [field.name for field in fields(ModelChoice)]
        for entry in self._recent("models"):
            with suppress(ValidationError, TypeError):
                values = dict(zip(names, entry, strict=False))
                models.append(_model_choice_adapter().validate_python(values))
        return models

    def add_file(self, path: Path) -> None:
        paths = dict.fromkeys(map(str, [path.absolute(), *self.recent_files]))
        self.set("recent/files", json.dumps(list(paths)[:MAX_RECENT]))

    def add_model(self, choice: ModelChoice) -> None:
        others = [old for old in self.recent_models if old.source != choice.source]
        models = [choice, *others][:MAX_RECENT]
        self.set("recent/models", json.dumps([astuple(model) for model in models]))

    def _recent(self, name: str) -> list[Any]:
        try:
            entries = json.loads(self.text(f"recent/{name}"))
        except ValueError:
            return []
        return entries if isinstance(entries, list) else []
