"""Sentences on whatever was not used as the user gave it. Imports no torch.

The window shows them under the text, captions repeat them, and the command prints them.
"""

from typing import Protocol, runtime_checkable

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.state import State
from headscope.models.heads import head_name
from headscope.models.tokenizers.base import dropped_sentence


@runtime_checkable
class HasRemarks(Protocol):
    """A result that can say what it had to leave out."""

    @property
    def remarks(self) -> tuple[str, ...]: ...


def remarks_on(frame: Frame, chosen: State | None = None) -> list[str]:
    """Returns a sentence for each thing in the Frame that was not used as the user gave it.

    `chosen` is the State before it was fitted to the model.
    """
    texts = {"the text": frame.a} if frame.b is None else {"text A": frame.a, "text B": frame.b}
    found = []
    for name, tokens in texts.items():
        if tokens.left_out:
            found.append(
                f"The model takes {len(tokens):,} tokens, so the last {tokens.left_out:,} of "
                f"{name} are left out."
            )
        found.append(dropped_sentence(tokens.dropped, name))
    if chosen and (absent := [x for x in chosen.masks.heads if x not in frame.state.masks.heads]):
        names = ", ".join(map(head_name, absent[:6])) + " …" * (len(absent) > 6)
        found.append(
            f"This model lacks these heads, so their masks are kept but not used: {names}."
        )
    if frame.focus:
        for result in (frame.focus.question, frame.focus.view):
            found += result.remarks if isinstance(result, HasRemarks) else ()
    return [each for each in dict.fromkeys(found) if each]
