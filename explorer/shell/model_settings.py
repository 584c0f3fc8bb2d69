"""Asking the user for what a model's files do not say."""

from dataclasses import replace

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

ACTIONS = {
    Setting.HEADS: (
        Message("Set the head count…"),
        Message("For a checkpoint that does not record it"),
    ),
    Setting.TOKENIZER: (
        Message("Choose a tokenizer…"),
        Message("A hub id, a folder, or a file such as tokenizer.json"),
    ),
    Setting.ACTIVATION: (
        Message("Set the activation…"),
        Message("For a checkpoint that does not tell"),
    ),
    Setting.START: (Message("Set the start token…"), Message("By its id")),
    Setting.WINDOW: (
        Message("Set the window…"),
        Message("For a checkpoint that was trained with a sliding window"),
    ),
    Setting.ROTARY: (
        Message("Set the rotary base…"),
        Message("For a checkpoint that does not record rope_theta"),
    ),
    Setting.DIVISOR: (
        Message("Set the scores' divisor…"),
        Message("For a checkpoint of the lecture's model"),
    ),
    Setting.IGNORE: (
        Message("Ignore and open"),
        Message("Only if those settings do not change what the model computes"),
    ),
    Setting.MEMORY: (
        Message("Open anyway"),
        Message("Skip the check of free memory. The app may be killed."),
    ),
}


def ask(
    parent: QWidget,
    setting: Setting,
    choice: ModelChoice,
    now: Config | None,
    error: Exception | None,
) -> ModelChoice | None:
    """Asks for a setting, and returns the choice with it changed, or None if cancelled.

    `now` is the model's config if it is open, and `error` why it is not.
    """
    match setting:
        case Setting.HEADS:
            prompt = tr("How many heads does each layer have? A wrong count gives wrong numbers.")
            count, accepted = QInputDialog.getInt(
                parent, tr("Head count"), prompt, now.n_heads if now else 12, 1, 1024
            )
            return replace(choice, n_heads=count) if accepted else None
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
            names = [each.value for each in Activation]
            current = names.index(now.activation) if now else 0
            name, accepted = QInputDialog.getItem(
                parent, tr("Activation"), tr("The MLPs' activation:"), names, current, False
            )
            return replace(choice, activation=Activation(name)) if accepted else None
        case Setting.START:
            prompt = tr("The id of the token to put in front:")
            last = now.vocab_size - 1 if now else 2**31 - 1
            token, accepted = QInputDialog.getInt(
                parent, tr("Start token"), prompt, (now and now.start_id) or 0, 0, last
            )
            return replace(choice, start_id=token) if accepted else None
        case Setting.WINDOW:
            prompt = tr(
                "How many tokens does a query see? Give 0 for all of them.\nIf the layers differ, "
                "list them, as in 256,256,0."
            )
            typed, accepted = QInputDialog.getText(
                parent, tr("Sliding window"), prompt, text=",".join(map(str, choice.window or ()))
            )
            return replace(choice, window=parse_windows(typed)) if accepted else None
        case Setting.ROTARY:
            prompt = tr(
                "The rotary base, which code calls rope_theta or rope_base, such as 10000.\nFor "
                "Llama 3's scaling, add its factor, as in 500000,32."
            )
            own = ",".join(f"{x:.10g}" for x in choice.rotary or ())
            typed, accepted = QInputDialog.getText(parent, tr("Rotary base"), prompt, text=own)
            return replace(choice, rotary=parse_rotary(typed)) if accepted else None
        case Setting.DIVISOR:
            prompt = tr("What is q·k divided by?")
            own = f"{now.scoring(0).divisor:.7g}" if now else ""
            typed, accepted = QInputDialog.getText(parent, tr("Divisor"), prompt, text=own)
            return replace(choice, divisor=parse_divisor(typed)) if accepted else None
        case Setting.IGNORE:
            return (
                replace(choice, ignore=error.names)
                if isinstance(error, UnknownSettingsError)
                else None
            )
        case Setting.MEMORY:
            return replace(choice, check_memory=False)
