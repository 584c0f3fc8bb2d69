"""Sentences on whatever was not used as the user gave it. Imports no torch.

The window shows them in a banner, captions repeat them, and the command prints them.
"""

from typing import Protocol, runtime_checkable

from headscope.explorer.compute.frame import SEES_FUTURE, Frame
from headscope.explorer.document.mask_placing import PlacementProblem
from headscope.language import Message, join_sentences, join_with_commas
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
    remarks: list[str] = [SEES_FUTURE] if frame.needs_hidden_future else []
    if other := frame.other:
        remarks.append(other.refusal)
        if other.metadata and frame.b:
            remarks += other.metadata.assumed
    for name, tokens in texts.items():
        if tokens.n_truncated:
            remarks.append(
                Message(
                    "The model takes {count:,} tokens, so the last {left_out:,} of {name} are "
                    "left out.",
                    count=len(tokens),
                    left_out=tokens.n_truncated,
                    name=name,
                )
            )
        remarks.append(dropped_sentence(tokens.dropped, name))
    remarks += _mask_remarks(frame)
    if frame.focus:
        for result in (frame.focus.question, frame.focus.view):
            if isinstance(result, HasRemarks):
                remarks += result.remarks
    return [remark for remark in dict.fromkeys(remarks) if remark]


def start_token_remark(frame: Frame) -> str:
    """Returns a sentence if the user's choice of start token is not the model's default."""
    start_token = frame.state.start_token
    if frame.model_info.config.start_id is None or start_token in (
        None,
        frame.model_info.metadata.needs_start_token,
    ):
        return ""
    if start_token:
        return Message("The start token is on, though this model is made for none.")
    return Message("The start token is off, which changes the numbers.")


def settings_remarks(frame: Frame) -> list[str]:
    """Returns sentences on the start token, and on the settings that the user gave each model."""
    remarks = [start_token_remark(frame)]
    if settings := frame.state.model.settings:
        remarks.append(Message("Opened with {settings}.", settings=join_with_commas(settings)))
    other = frame.state.other_model
    if other and other.model and (settings := other.model.settings):
        remarks.append(Message("B is opened with {settings}.", settings=join_with_commas(settings)))
    return [remark for remark in remarks if remark]


def _mask_remarks(frame: Frame) -> list[str]:
    placed = frame.placed
    misfits_a = placed[0].problems
    misfits_b = placed[1].problems if len(placed) > 1 else {}
    only_in_b = {entry: reason for entry, reason in misfits_b.items() if entry not in misfits_a}
    remarks = []
    for misfits, is_in_b in ((misfits_a, False), (only_in_b, True)):
        for reason in dict.fromkeys(misfits.values()):
            names = [entry.name for entry in misfits if misfits[entry] is reason]
            undo = Message("Undo brings it back.") if reason is PlacementProblem.DELETED else ""
            remarks.append(join_sentences(_misfit_remark(names, reason, is_in_b), undo))
    if frame.state.memory and not placed[0].masks.memory:
        remarks.append(Message("A memory needs the future hidden."))
    if any(entry.on and entry not in frame.state.a.masks for entry in frame.state.masks):
        remarks.append(
            Message("Masks at tokens fit only one text, so they are not used over all the pairs.")
        )
    return remarks


def _misfit_remark(names: list[str], reason: PlacementProblem, is_in_b: bool) -> str:
    mask = names[0]
    count = len(names)
    if count == 1 and is_in_b:
        return Message(
            "The mask on {mask} is set aside in B because {reason}.", mask=mask, reason=reason
        )
    if count == 1:
        return Message(
            "The mask on {mask} is set aside because {reason}.", mask=mask, reason=reason
        )
    if is_in_b:
        return Message(
            "{count} masks are set aside in B, each because {reason}.", count=count, reason=reason
        )
    return Message(
        "{count} masks are set aside, each because {reason}.", count=count, reason=reason
    )
