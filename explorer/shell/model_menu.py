"""Choosing a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import ModelChoice, OtherModel, other_model_named
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.registry import View
from headscope.explorer.session.session import Session
from headscope.explorer.shell.model_settings import ACTIONS, ask
from headscope.language import Message, tr, translated, with_commas
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading import catalog
from headscope.models.tokenizers.words import UNKNOWN
from headscope.models.toy_words import TOY
from headscope.models.training.recipe import PREFIX
from headscope.widgets.controls.buttons import MenuButton, add_action, plain_caption

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine

TENSOR_FILTER = Message("Models (*.pt *.pth *.bin *.ckpt *.safetensors config.json);;All files (*)")


class ModelMenu(MenuButton):
    """The menu that opens a model, reloads it or changes its settings."""

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(tr("Model"), tr("Choose a model, or open your own"))
        self._session = session
        self._store = session.store
        self._preferences = preferences
        menu = self.menu()
        self._listed = menu.addSeparator()  # the models go in front of this as the menu opens
        captions = tr("Open from the hub…"), tr("Open file…"), tr("Open folder…")
        self._offer_sources(menu, captions, self.open)
        menu.addSeparator()
        self.comparisons = menu.addMenu(tr("Compare with"))
        self.comparisons.aboutToShow.connect(self._list_comparisons)
        self.reload = add_action(
            menu, tr("Reload"), tr("Read the weights again"), session.reload, "Ctrl+R"
        )
        self.settings = {
            setting: add_action(menu, *ACTIONS[setting], partial(self.ask_for, setting))
            for setting in Setting
            if setting not in (Setting.MEMORY, Setting.IGNORE)
        }
        menu.aboutToShow.connect(self._list_models)
        session.status_changed.connect(lambda _: self._show_model())
        session.model_opened.connect(self._remember)
        session.model_opened.connect(self._give_it_words)

    def open(self, source: str) -> None:
        """Opens a model, with the settings that it had the last time if it is a recent one."""
        choice = ModelChoice(catalog.full_name(source))
        known = (old for old in self._preferences.recent_models if old.source == choice.source)
        self._session.open(next(known, choice))

    def compare_with(self, source: str) -> None:
        self._session.compare_with(other_model_named(source, self._store.state.model))

    def ask_for(self, setting: Setting, choice: ModelChoice | None = None) -> None:
        opened = self._store.opened
        choice = choice or self._subject(setting)
        now = opened.config if opened and opened.choice == choice else None
        refusal = self._session.status.refusal
        error = refusal.error if refusal else None
        try:
            if choice and (changed := ask(self, setting, choice, now, error)):
                self._session.open(changed)
        except HeadscopeError as error:
            self._store.complained.emit(str(error))

    def _subject(self, setting: Setting) -> ModelChoice | None:
        """Returns the model whose setting the menu would change, if there is one.

        That is the open model, or else one that was refused for lack of that setting.
        """
        opened = self._store.opened
        refusal = self._session.status.refusal
        free = setting in (Setting.TOKENIZER, Setting.START)  # the rest follow the model's files
        if setting is Setting.WINDOW and opened:  # a sliding window can go undetected
            free = Path(opened.choice.source).suffix in catalog.TENSOR_SUFFIXES
        tiny = bool(opened and opened.choice.source.startswith(PREFIX))
        if (
            opened
            and opened.about.trained
            and not tiny
            and (free or opened.about.leaves_open(setting))
        ):
            return opened.choice
        if refusal and isinstance(refusal.error, NeedsError) and refusal.error.setting is setting:
            return refusal.choice
        return None

    def _show_model(self) -> None:
        opened = self._store.opened
        self.show_caption(opened.about.title if opened else tr("Loading…"))
        for setting, action in self.settings.items():
            action.setEnabled(self._subject(setting) is not None)

    def _remember(self, engine: Engine) -> None:
        choice = engine.opened.choice
        built_in = choice.source in catalog.CATALOG or catalog.is_wired(choice.source)
        if not (built_in or choice.source.startswith(PREFIX)):
            self._preferences.add_model(choice)

    def _give_it_words(self, engine: Engine) -> None:
        """Shows a head from a file by hand, on its own words if it knows none of the text's."""
        state = self._store.state
        opened = engine.opened
        is_from_file = opened.about.designs and not catalog.is_wired(opened.choice.source)
        if is_from_file and set(opened.tokenizer.following(state.text)) <= {UNKNOWN}:
            state = state.with_text(" ".join(opened.about.designs[0].plain_words[:8]))
            self._store.set(replace(state, view=View.HAND), UndoLabel.START, supplied=True)

    def _list_models(self) -> None:
        menu = self.menu()
        for action in menu.actions()[: menu.actions().index(self._listed)]:
            menu.removeAction(action)
            action.deleteLater()
        for name, entry in catalog.CATALOG.items():
            here = tr("to download") if catalog.needs_download(name) else tr("downloaded")
            self._list(
                menu,
                f"{entry.title}\t{translated(with_commas([size_text(entry.download), here]))}",
                ModelChoice(name),
            )
        self._list(menu, tr("{model}\tbuilt in", model=catalog.title_of(TOY)), ModelChoice(TOY))
        if self._store.state.design or self._store.state.design_in_use:
            self._list(
                menu,
                tr("{model}\tmade by hand", model=catalog.title_of(BY_HAND)),
                ModelChoice(BY_HAND),
            )
        for choice in self._preferences.recent_models:
            self._list(
                menu,
                tr("{model}\trecent", model=plain_caption(catalog.title_of(choice.source))),
                choice,
            )

    def _list(self, menu: QMenu, caption: str, choice: ModelChoice) -> None:
        action = add_action(menu, caption, choice.source, partial(self._session.open, choice))
        action.setCheckable(True)
        action.setChecked(self._store.opened is not None and self._store.opened.choice == choice)
        menu.insertAction(self._listed, action)

    def _list_comparisons(self) -> None:
        menu = self.comparisons
        compare = self._session.compare_with
        frame = self._store.frame
        menu.clear()
        tip = tr("The same shape with random weights, as a control")
        add_action(
            menu, tr("This model, untrained"), tip, partial(compare, OtherModel(untrained=True))
        )
        if frame and frame.timeline:
            tip = tr("Then drag the timeline to move A")
            held = OtherModel(step=frame.timeline.step)
            add_action(menu, tr("This step of the timeline"), tip, partial(compare, held))
        menu.addSeparator()
        own = self._store.state.model.source
        for name in (
            x for x in catalog.CATALOG if x != own and x.split("-")[0] == own.split("-")[0]
        ):
            add_action(menu, catalog.title_of(name), name, partial(self.compare_with, name))
        for choice in (x for x in self._preferences.recent_models if x.source != own):
            caption = tr("{model}\trecent", model=plain_caption(catalog.title_of(choice.source)))
            add_action(menu, caption, choice.source, partial(compare, OtherModel(choice)))
        captions = tr("Another from the hub…"), tr("Another file…"), tr("Another folder…")
        self._offer_sources(menu, captions, self.compare_with)

    def _offer_sources(
        self, menu: QMenu, captions: tuple[str, str, str], take: Callable[[str], None]
    ) -> None:
        def choose(ask: Callable[[], str]) -> None:
            if source := ask():
                take(source)

        sources = (
            (tr("A model on huggingface.co"), self._ask_hub),
            (tr("A checkpoint, as from nanoGPT or Raschka's book"), self._ask_file),
            (tr("A model that transformers saved, or a run's checkpoints"), self._ask_folder),
        )
        for caption, (tip, ask_source) in zip(captions, sources, strict=True):
            add_action(menu, caption, tip, partial(choose, ask_source))

    def _ask_hub(self) -> str:
        prompt = tr("The model's id, such as EleutherAI/pythia-160m or id@revision, or its link:")
        repo, accepted = QInputDialog.getText(self, tr("Open from the hub"), prompt)
        return repo.strip() * accepted

    def _ask_file(self) -> str:
        return QFileDialog.getOpenFileName(self, tr("Open a model"), "", translated(TENSOR_FILTER))[
            0
        ]

    def _ask_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self, tr("Open a model's folder"))
