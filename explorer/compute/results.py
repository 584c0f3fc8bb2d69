"""Results that several views share. Imports no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.state import Answer
from headscope.models.heads import Head

if TYPE_CHECKING:
    from headscope.models.analysis.circuits.studies import Row
    from headscope.models.analysis.metric import Token
    from headscope.models.runs.trace import Array


class ResolvedQuestion(NamedTuple):
    """The Question, as the open model reads it."""

    position: int  # in A
    target: int
    rival: int | None
    target_label: str
    rival_label: str
    spelled: tuple[Token, Token | None]  # as a script would write the two
    lead: float
    other_lead: float | None  # in B
    chance: float  # of the target, in A
    remarks: tuple[str, ...]


class NoResult(NamedTuple):
    """Why a view has nothing to show, and what to do."""

    problem: str
    headline: str = "That question cannot be asked."
    wants_b: bool = False
    mend: tuple[Answer, str, str] | None = None  # a field, and the text and label of a token for it


class StudyResult(NamedTuple):
    """Rows are the pairs. One that is skipped, or not done yet, is NaN."""

    rows: dict[int, Row]  # the pairs that can be used, with their answers' spellings settled
    remarks: tuple[str, ...]
    chances: Array  # [pairs] of the answer, in A
    metrics: Array  # [pairs, 2]
    effects: Array  # [pairs, L, H]
    mean: Array  # [L, H] over the pairs that are done
    spread: Array  # [L, H] their standard deviation
    ranked: list[Head]  # by the size of the mean
    done: int
    skipped: dict[int, str]  # the pairs that this model cannot take, and why
    seconds: float
    kept: tuple[float, float] | None = None  # the mean metric with no head kept, and with the best

    @property
    def usable(self) -> int:
        return len(self.metrics) - len(self.skipped)
