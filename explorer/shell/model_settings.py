"""Dialogs that ask the user for the settings that a model's files do not record."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtWidgets import QInputDialog, QWidget

from headscope.explorer.document.model_choice import ModelChoice
from headscope.language import Message, tr
from headscope.models.assumptions import (
    Activation,
    Setting,
    UnknownSettingsError,
    parse_divisor,
    parse_rotary,
    parse_windows,
)
from headscope.models.core.config import Config
from headscope.models.loading.catalog import full_name
from headscope.models.loading.scripts import hand_over


class ActionText(NamedTuple):
    """The caption and the tooltip of a menu action or a button."""

    caption: str
    tip: str


SETTING_ACTIONS = {
    Setting.HEADS: ActionText(
        Message("Set the head count…"),
        Message("For a checkpoint that does not record it"),
    ),
    Setting.TOKENIZER: ActionText(
        Message("Choose a tokenizer…"),
        Message("A hub id, a folder, or a file such as tokenizer.json"),
    ),
    Setting.ACTIVATION: ActionText(
        Message("Set the activation…"),
        Message("For a checkpoint that does not tell"),
    ),
    Setting.START: ActionText(Message("Set the start token…"), Message("By its id")),
    Setting.WINDOW: ActionText(
        Message("Set the window…"),
        Message("For a checkpoint that was trained with a sliding window"),
    ),
    Setting.ROTARY: ActionText(
        Message("Set the rotary base…"),
        Message("For a checkpoint that does not record rope_theta"),
    ),
    Setting.DIVISOR: ActionText(
        Message("Set the scores' divisor…"),
        Message("For a checkpoint of the lecture's model"),
    ),
    Setting.IGNORE: ActionText(
        Message("Ignore and open"),
        Message("Only if those settings do not change what the model computes"),
    ),
    Setting.MEMORY: ActionText(
        Message("Open anyway"),
        Message("Skip the check of free memory. The app may be killed."),
    ),
    Setting.CODE: ActionText(
        Message("Run it"),
        Message("A program can do all that you can. Run only one that you trust."),
    ),
}


def ask_setting(
    parent: QWidget,
    setting: Setting,
    choice: ModelChoice,
    config: Config | None,
    load_error: Exception | None,
) -> ModelChoice | None:
    """Asks for a setting, and returns the choice with it changed, or None if cancelled.

    `config` is the model's if it is open. Otherwise `load_error` may say why it is not.
    """
    match setting:
        case Setting.HEADS:
            prompt = tr("How many heads does each layer have? A wrong count gives wrong numbers.")
            n_heads, accepted = QInputDialog.getInt(
                parent, tr("Head count"), prompt, config.n_heads if config else 12, 1, 1024
            )
            return replace(choice, n_heads=n_heads) if accepted else None
        case Setting.TOKENIZER:
            prompt = tr(
                "A hub id, or the path of a folder or of a tokenizer's file.\nFor a model of "
                "characters, it may be the .txt file that it was trained on."
            )
            name, accepted = QInputDialog.getText(
                parent, tr("Tokenizer"), prompt, text=choice.tokenizer or ""
            )
            return replace(choice, tokenizer=full_name(name.strip()) or None) if accepted else None
        case Setting.ACTIVATION:
            names = [activation.value for activation in Activation]
            current_index = names.index(config.activation) if config else 0
            name, accepted = QInputDialog.getItem(
                parent, tr("Activation"), tr("The MLPs' activation:"), names, current_index, False
            )
            return replace(choice, activation=Activation(name)) if accepted else None
        case Setting.START:
            prompt = tr("The id of the token to put in front:")
            max_id = config.vocab_size - 1 if config else 2**31 - 1
            start_id = config.start_id if config else None
            token_id, accepted = QInputDialog.getInt(
                parent, tr("Start token"), prompt, start_id or 0, 0, max_id
            )
            return replace(choice, start_id=token_id) if accepted else None
        case Setting.WINDOW:
            prompt = tr(
                "How many tokens does a query see? Give 0 for all of them.\nIf the layers differ, "
                "list them, as in 256,256,0."
            )
            current_text = ",".join(map(str, choice.window or ()))
            text, accepted = QInputDialog.getText(
                parent, tr("Sliding window"), prompt, text=current_text
            )
            return replace(choice, window=parse_windows(text)) if accepted else None
        case Setting.ROTARY:
            prompt = tr(
                "The rotary base, which code calls rope_theta or rope_base, such as 10000.\nFor "
                "Llama 3's scaling, add its factor, as in 500000,32."
            )
            current_text = ",".join(f"{number:.10g}" for number in choice.rotary or ())
            text, accepted = QInputDialog.getText(
                parent, tr("Rotary base"), prompt, text=current_text
            )
            return replace(choice, rotary=parse_rotary(text)) if accepted else None
        case Setting.DIVISOR:
            prompt = tr("What is q·k divided by?")
            current_text = f"{config.scoring(0).divisor:.7g}" if config else ""
            text, accepted = QInputDialog.getText(parent, tr("Divisor"), prompt, text=current_text)
            return replace(choice, divisor=parse_divisor(text)) if accepted else None
        case Setting.IGNORE:
            if isinstance(load_error, UnknownSettingsError):
                return replace(choice, ignore=load_error.names)
            return None
        case Setting.MEMORY:
            return replace(choice, check_memory=False)
        case Setting.CODE:
            hand_over(choice.source)
            return choice
