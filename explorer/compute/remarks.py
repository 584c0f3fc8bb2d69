"""Sentences on whatever was not used as the user gave it. Imports no torch.

The window shows them under the text, captions repeat them, and the command prints them.
"""

from typing import Protocol, runtime_checkable

from headscope.explorer.compute.frame import SEES_FUTURE, Frame
from headscope.explorer.document.mask_placing import Misfit
from headscope.models.tokenizers.base import dropped_sentence


@runtime_checkable
class HasRemarks(Protocol):
    """A result that can say what it had to leave out."""

    @property
    def remarks(self) -> tuple[str, ...]: ...


def remarks_on(frame: Frame) -> list[str]:
    """Returns a sentence for each thing in the Frame that was not used as the user gave it."""
    texts = {"the text": frame.a}
    if frame.b is not None and not frame.other:
        texts = {"text A": frame.a, "text B": frame.b}
    found = [SEES_FUTURE * frame.needs_hidden_future]
    if other := frame.other:
        found += [other.refusal, *(other.about.assumed if other.about and frame.b else ())]
    for name, tokens in texts.items():
        if tokens.left_out:
            found.append(
                f"The model takes {len(tokens):,} tokens, so the last {tokens.left_out:,} of "
                f"{name} are left out."
            )
        found.append(dropped_sentence(tokens.dropped, name))
    found += _on_masks(frame)
    if frame.focus:
        for result in (frame.focus.question, frame.focus.view):
            found += result.remarks if isinstance(result, HasRemarks) else ()
    return [each for each in dict.fromkeys(found) if each]


def _on_masks(frame: Frame) -> list[str]:
    in_a, *in_b = (each.misfits for each in frame.placed)
    only_b = {x: why for each in in_b for x, why in each.items() if x not in in_a}
    found = []
    for misfits, where in ((in_a, ""), (only_b, " in B")):
        for why in dict.fromkeys(misfits.values()):
            names = [entry.name for entry, its in misfits.items() if its is why]
            which = f"The mask on {names[0]} is" if len(names) == 1 else f"{len(names)} masks are"
            each = ", each" * (len(names) > 1)
            undo = " Undo brings it back." * (why is Misfit.DELETED)
            found.append(f"{which} set aside{where}{each} because {why}.{undo}")
    if any(entry.on and entry not in frame.state.a.masks for entry in frame.state.masks):
        found.append("Masks at tokens fit only one text, so they are not used over all the pairs.")
    return found
