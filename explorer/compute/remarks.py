"""Sentences on whatever was not used as the user gave it. Imports no torch.

The window shows them under the text, captions repeat them, and the command prints them.
"""

from typing import Protocol, runtime_checkable

from headscope.explorer.compute.frame import SEES_FUTURE, Frame
from headscope.explorer.document.mask_placing import Misfit
from headscope.language import Message, sentences, with_commas
from headscope.models.tokenizers.base import dropped_sentence


@runtime_checkable
class HasRemarks(Protocol):
    """A result that can say what it had to leave out."""

    @property
    def remarks(self) -> tuple[str, ...]: ...


def remarks_on(frame: Frame) -> list[str]:
    """Returns a sentence for each thing in the Frame that was not used as the user gave it."""
    texts = {Message("the text"): frame.a}
    if frame.b is not None and not frame.other:
        texts = {Message("text A"): frame.a, Message("text B"): frame.b}
    found: list[str] = [SEES_FUTURE] if frame.needs_hidden_future else []
    if other := frame.other:
        found += [other.refusal, *(other.about.assumed if other.about and frame.b else ())]
    for name, tokens in texts.items():
        if tokens.left_out:
            found.append(
                Message(
                    "The model takes {count:,} tokens, so the last {left_out:,} of {name} are "
                    "left out.",
                    count=len(tokens),
                    left_out=tokens.left_out,
                    name=name,
                )
            )
        found.append(dropped_sentence(tokens.dropped, name))
    found += _on_masks(frame)
    if frame.focus:
        for result in (frame.focus.question, frame.focus.view):
            found += result.remarks if isinstance(result, HasRemarks) else ()
    return [each for each in dict.fromkeys(found) if each]


def on_start_token(frame: Frame) -> str:
    """Returns a sentence if the user has the start token otherwise than the model usually does."""
    chosen = frame.state.start_token
    if frame.opened.config.start_id is None or chosen in (None, frame.opened.about.wants_start):
        return ""
    if chosen:
        return Message("The start token is on, though this model is made for none.")
    return Message("The start token is off, which changes the numbers.")


def on_settings(frame: Frame) -> list[str]:
    """Returns sentences on the start token, and on the settings that the user gave each model."""
    found = [on_start_token(frame)]
    if given := frame.state.model.settings:
        found.append(Message("Opened with {settings}.", settings=with_commas(given)))
    other = frame.state.other_model
    if other and other.model and (given := other.model.settings):
        found.append(Message("B is opened with {settings}.", settings=with_commas(given)))
    return [each for each in found if each]


def _on_masks(frame: Frame) -> list[str]:
    in_a, *in_b = (each.misfits for each in frame.placed)
    only_b = {x: why for each in in_b for x, why in each.items() if x not in in_a}
    found = []
    for misfits, is_in_b in ((in_a, False), (only_b, True)):
        for why in dict.fromkeys(misfits.values()):
            names = [entry.name for entry, its in misfits.items() if its is why]
            undo = Message("Undo brings it back.") if why is Misfit.DELETED else ""
            found.append(sentences(_set_aside(names, why, is_in_b), undo))
    if any(entry.on and entry not in frame.state.a.masks for entry in frame.state.masks):
        found.append(
            Message("Masks at tokens fit only one text, so they are not used over all the pairs.")
        )
    return found


def _set_aside(names: list[str], why: Misfit, is_in_b: bool) -> str:
    mask = names[0]
    count = len(names)
    if count == 1 and is_in_b:
        return Message(
            "The mask on {mask} is set aside in B because {reason}.", mask=mask, reason=why
        )
    if count == 1:
        return Message("The mask on {mask} is set aside because {reason}.", mask=mask, reason=why)
    if is_in_b:
        return Message(
            "{count} masks are set aside in B, each because {reason}.", count=count, reason=why
        )
    return Message("{count} masks are set aside, each because {reason}.", count=count, reason=why)
