"""Choosing a model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu

from headscope.explorer.document.memory import Memory
from headscope.explorer.document.state import ModelChoice
from headscope.explorer.session.session import Session
from headscope.models.errors import HeadCountError, size_text
from headscope.models.sources import catalog
from headscope.widgets.controls import MenuButton, add_action, plain_caption

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine

WEIGHT_FILTER = "Models (*.pt *.pth *.bin *.ckpt *.safetensors config.json);;All files (*)"


class ModelMenu(MenuButton):
    def __init__(self, session: Session, memory: Memory) -> None:
        super().__init__("Model", "Choose a model, or open your own")
        self._session, self._store, self._memory = session, session.store, memory
        menu = self.menu()
        self._listed = menu.addSeparator()  # the models go in front of this as the menu opens
        add_action(menu, "Open from the hub…", "A model on huggingface.co", self._ask_hub)
        add_action(
            menu, "Open file…", "A checkpoint from nanoGPT or Raschka's book", self._ask_file
        )
        add_action(menu, "Open folder…", "A folder that transformers saved", self._ask_folder)
        menu.addSeparator()
        self.reload = add_action(menu, "Reload", "Read the weights again", session.reload, "Ctrl+R")
        self.head_count = add_action(
            menu, "Set the head count…", "For a checkpoint that does not record it", self.ask_heads
        )
        menu.aboutToShow.connect(self._list_models)
        session.status_changed.connect(lambda _: self._show_model())
        session.model_opened.connect(self._remember)

    def open(self, source: str) -> None:
        """A checkpoint gets the head count that it had the last time."""
        choice = ModelChoice(catalog.full_name(source))
        known = (old for old in self._memory.recent_models if old.source == choice.source)
        self._session.open(next(known, choice))

    def ask_heads(self, checkpoint: ModelChoice | None = None) -> None:
        opened = self._store.opened
        if checkpoint := checkpoint or self._checkpoint():
            now = opened.config.heads if opened and opened.choice == checkpoint else 12
            prompt = "How many heads does each layer have? A wrong count gives wrong numbers."
            count, accepted = QInputDialog.getInt(self, "Head count", prompt, now, 1, 1024)
            if accepted:
                self._session.open(ModelChoice(checkpoint.source, count))

    def _checkpoint(self) -> ModelChoice | None:
        """The file whose head count can be set: the open one, or else one refused for its count."""
        opened, refusal = self._store.opened, self._session.status.refusal
        if opened and not opened.about.heads_in_file:
            return opened.choice
        return refusal.choice if refusal and isinstance(refusal.error, HeadCountError) else None

    def _show_model(self) -> None:
        opened = self._store.opened
        self.show_caption(opened.about.title if opened else "Loading…")
        self.head_count.setEnabled(self._checkpoint() is not None)

    def _remember(self, engine: Engine) -> None:
        choice = engine.opened.choice
        if choice.source not in (*catalog.CATALOG, catalog.TOY):
            self._memory.add_model(choice)

    def _list_models(self) -> None:
        menu = self.menu()
        for action in menu.actions()[: menu.actions().index(self._listed)]:
            menu.removeAction(action)
            action.deleteLater()
        for name, entry in catalog.CATALOG.items():
            here = "to download" if catalog.needs_download(name) else "downloaded"
            self._list(
                menu, f"{entry.title}\t{size_text(entry.download)}, {here}", ModelChoice(name)
            )
        self._list(menu, f"{catalog.title_of(catalog.TOY)}\tbuilt in", ModelChoice(catalog.TOY))
        for choice in self._memory.recent_models:
            self._list(menu, f"{plain_caption(catalog.title_of(choice.source))}\trecent", choice)

    def _list(self, menu: QMenu, caption: str, choice: ModelChoice) -> None:
        action = add_action(menu, caption, choice.source, partial(self._session.open, choice))
        action.setCheckable(True)
        action.setChecked(self._store.opened is not None and self._store.opened.choice == choice)
        menu.insertAction(self._listed, action)

    def _ask_hub(self) -> None:
        prompt = "The model's id, such as EleutherAI/pythia-160m:"
        repo, accepted = QInputDialog.getText(self, "Open from the hub", prompt)
        if accepted and repo.strip():
            self.open(repo.strip())

    def _ask_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a model", "", WEIGHT_FILTER)[0]:
            self.open(path)

    def _ask_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Open a model's folder"):
            self.open(path)
