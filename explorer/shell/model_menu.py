"""The Model menu, which opens models, compares them and changes their settings."""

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
from headscope.explorer.shell.keys import with_detail
from headscope.explorer.shell.model_settings import SETTING_ACTIONS, ask_setting
from headscope.language import Message, join_with_commas, tr, translated
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading import catalog, scripts
from headscope.models.tokenizers.words import UNKNOWN
from headscope.models.toy_words import TOY
from headscope.models.training.recipe import PREFIX
from headscope.widgets.controls.buttons import MenuButton, add_action, plain_caption

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine

TENSOR_FILTER = Message(
    "Models (*.pt *.pth *.bin *.ckpt *.safetensors config.json *.py);;All files (*)"
)


class ModelMenu(MenuButton):
    """The menu that opens a model, reloads it or changes its settings."""

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__(tr("Model"), tr("Choose a model, or open your own"))
        self._session = session
        self._store = session.store
        self._preferences = preferences
        menu = self.menu()
        # The models are listed in front of this separator, each time that the menu opens.
        self._model_list_end = menu.addSeparator()
        self._add_source_actions(
            menu,
            self.open,
            hub_caption=tr("Open from the hub…"),
            file_caption=tr("Open file…"),
            folder_caption=tr("Open folder…"),
        )
        menu.addSeparator()
        self.comparisons = menu.addMenu(tr("Compare with"))
        self.comparisons.aboutToShow.connect(self._fill_compare_menu)
        self.reload = add_action(
            menu, tr("Reload"), tr("Read the weights again"), session.reload, "Ctrl+R"
        )
        self.setting_actions = {
            setting: add_action(
                menu,
                SETTING_ACTIONS[setting].caption,
                SETTING_ACTIONS[setting].tip,
                partial(self.ask_for_setting, setting),
            )
            for setting in Setting
            if setting not in (Setting.MEMORY, Setting.IGNORE, Setting.CODE)
        }
        menu.aboutToShow.connect(self._refresh_model_list)
        session.status_changed.connect(lambda _: self._show_model())
        session.model_opened.connect(self._add_to_recent)
        session.model_opened.connect(self._show_hand_made_head)

    def open(self, source: str) -> None:
        """Opens a model, with the settings that it had the last time if it is a recent one."""
        choice = ModelChoice(catalog.full_name(source))
        matches = (
            recent for recent in self._preferences.recent_models if recent.source == choice.source
        )
        self._session.open(next(matches, choice))

    def compare_with(self, source: str) -> None:
        self._session.compare_with(other_model_named(source, self._store.state.model))

    def ask_for_setting(self, setting: Setting, choice: ModelChoice | None = None) -> None:
        """Asks the user for a setting of a model, and reopens the model with the new value."""
        choice = choice or self._model_to_configure(setting)
        if not choice:
            return
        model_info = self._store.model_info
        config = model_info.config if model_info and model_info.choice == choice else None
        refusal = self._session.status.failure
        load_error = refusal.error if refusal else None
        try:
            if new_choice := ask_setting(self, setting, choice, config, load_error):
                self._session.open(new_choice)
        except HeadscopeError as error:
            self._store.complained.emit(str(error))

    def _model_to_configure(self, setting: Setting) -> ModelChoice | None:
        """Returns the model whose setting the menu would change, if there is one.

        That is the open model, or else one that was refused for lack of that setting.
        """
        model_info = self._store.model_info
        if model_info and model_info.metadata.trained:
            source = model_info.choice.source
            is_tiny_model = source.startswith(PREFIX)
            if setting is Setting.WINDOW:  # a sliding window can go undetected
                can_override = Path(source).suffix in catalog.TENSOR_SUFFIXES
            else:  # the other settings follow the model's files, where those give them
                can_override = setting in (Setting.TOKENIZER, Setting.START)
            if not is_tiny_model and (can_override or model_info.metadata.leaves_open(setting)):
                return model_info.choice
        refusal = self._session.status.failure
        if refusal and isinstance(refusal.error, NeedsError) and refusal.error.setting is setting:
            return refusal.choice
        return None

    def _show_model(self) -> None:
        model_info = self._store.model_info
        self.show_caption(model_info.metadata.title if model_info else tr("Loading…"))
        for setting, action in self.setting_actions.items():
            action.setEnabled(self._model_to_configure(setting) is not None)

    def _add_to_recent(self, engine: Engine) -> None:
        choice = engine.model_info.choice
        is_built_in = choice.source in catalog.CATALOG or catalog.is_hand_wired(choice.source)
        if not (is_built_in or choice.source.startswith(PREFIX)):
            self._preferences.add_model(choice)

    def _show_hand_made_head(self, engine: Engine) -> None:
        """Shows a hand-made head from a file in By hand, with a text made of its own words.

        This happens only if the head's vocabulary has no word of the current text.
        """
        state = self._store.state
        model_info = engine.model_info
        is_from_file = model_info.metadata.designs and not catalog.is_hand_wired(
            model_info.choice.source
        )
        if is_from_file and set(model_info.tokenizer.encode_continuation(state.text)) <= {UNKNOWN}:
            state = state.with_text(" ".join(model_info.metadata.designs[0].plain_words[:8]))
            self._store.set(replace(state, view=View.HAND), UndoLabel.START, supplied=True)

    def _refresh_model_list(self) -> None:
        menu = self.menu()
        actions = menu.actions()
        for action in actions[: actions.index(self._model_list_end)]:
            menu.removeAction(action)
            action.deleteLater()
        for name, entry in catalog.CATALOG.items():
            availability = tr("to download") if catalog.needs_download(name) else tr("downloaded")
            details = translated(join_with_commas([size_text(entry.download), availability]))
            self._add_model_action(menu, with_detail(entry.title, details), ModelChoice(name))
        self._add_model_action(
            menu, with_detail(catalog.title_of(TOY), tr("built in")), ModelChoice(TOY)
        )
        if self._store.state.design or self._store.state.design_in_use:
            self._add_model_action(
                menu,
                with_detail(catalog.title_of(BY_HAND), tr("made by hand")),
                ModelChoice(BY_HAND),
            )
        for choice in self._preferences.recent_models:
            self._add_model_action(menu, _recent_caption(choice), choice)

    def _add_model_action(self, menu: QMenu, caption: str, choice: ModelChoice) -> None:
        action = add_action(menu, caption, choice.source, partial(self._session.open, choice))
        action.setCheckable(True)
        action.setChecked(
            self._store.model_info is not None and self._store.model_info.choice == choice
        )
        menu.insertAction(self._model_list_end, action)

    def _fill_compare_menu(self) -> None:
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
            this_step = OtherModel(step=frame.timeline.step)
            add_action(menu, tr("This step of the timeline"), tip, partial(compare, this_step))
        menu.addSeparator()
        current_source = self._store.state.model.source
        for name in catalog.CATALOG:
            if name != current_source and _family(name) == _family(current_source):
                add_action(menu, catalog.title_of(name), name, partial(self.compare_with, name))
        for choice in self._preferences.recent_models:
            if choice.source == current_source:
                continue
            caption = _recent_caption(choice)
            add_action(menu, caption, choice.source, partial(compare, OtherModel(choice)))
        self._add_source_actions(
            menu,
            self.compare_with,
            hub_caption=tr("Another from the hub…"),
            file_caption=tr("Another file…"),
            folder_caption=tr("Another folder…"),
        )

    def _add_source_actions(
        self,
        menu: QMenu,
        on_chosen: Callable[[str], None],
        *,
        hub_caption: str,
        file_caption: str,
        folder_caption: str,
    ) -> None:
        """Adds the actions that ask for a hub id, a file or a folder, and call `on_chosen`."""

        def choose(ask_source: Callable[[], str]) -> None:
            if source := ask_source():
                scripts.hand_over(source)
                on_chosen(source)

        tip = tr("A model on huggingface.co")
        add_action(menu, hub_caption, tip, partial(choose, self._ask_hub))
        tip = tr("A checkpoint, or a Python script that builds any model")
        add_action(menu, file_caption, tip, partial(choose, self._ask_file))
        tip = tr("A model that transformers saved, or a run's checkpoints")
        add_action(menu, folder_caption, tip, partial(choose, self._ask_folder))

    def _ask_hub(self) -> str:
        prompt = tr("The model's id, such as EleutherAI/pythia-160m or id@revision, or its link:")
        repo, accepted = QInputDialog.getText(self, tr("Open from the hub"), prompt)
        return repo.strip() if accepted else ""

    def _ask_file(self) -> str:
        filters = translated(TENSOR_FILTER)
        name, _ = QFileDialog.getOpenFileName(self, tr("Open a model"), "", filters)
        if Path(name).suffix.lower() != scripts.SUFFIX:
            return name
        prompt = tr(
            "This runs the script. Which name in it is the model, or a function that gives it?"
        )
        names = scripts.likely_names(Path(name))
        chosen, accepted = QInputDialog.getItem(self, tr("Run a script"), prompt, names)
        return f"{name}:{chosen.strip()}" if accepted else ""

    def _ask_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self, tr("Open a model's folder"))


def _recent_caption(choice: ModelChoice) -> str:
    return with_detail(plain_caption(catalog.title_of(choice.source)), tr("recent"))


def _family(source: str) -> str:
    """Returns a model's name without its size, such as "pythia" for "pythia-70m"."""
    return source.split("-")[0]
