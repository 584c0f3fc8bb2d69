"""Results that several views share. Imports no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.state import Answer
from headscope.language import Message
from headscope.models.heads import Head

if TYPE_CHECKING:
    from headscope.models.analysis.circuits.suggestions import Suggestion
    from headscope.models.analysis.metric import Ids, TokenSet
    from headscope.models.analysis.studies.cases import Row
    from headscope.models.analysis.studies.summary import Summary
    from headscope.models.runs.trace import Array


class ResolvedQuestion(NamedTuple):
    """The Question, as the open model reads it."""

    position: int  # the token of A after which the answer is read
    target: Ids
    rival: Ids  # empty for the average token
    target_label: str
    rival_label: str
    spelled: tuple[TokenSet, TokenSet | None]  # the target and the rival, as a script writes them
    lead: float
    other_lead: float | None  # the target's lead in B
    chance: float  # the target's probability in A
    rival_chance: float
    remarks: tuple[str, ...]

    @property
    def has_set(self) -> bool:
        return len(self.target) > 1 or len(self.rival) > 1


class NoResult(NamedTuple):
    """Why a view has nothing to show, and what to do."""

    problem: str
    headline: str = Message("That question cannot be asked.")
    wants_b: bool = False
    mend: tuple[Answer, str, str] | None = None  # a field, and the text and label of a token for it
    suggestions: list[Suggestion] | None = None  # of a text B, once they have been looked for


class StudyResult(NamedTuple):
    """The results for a set of pairs, a row for each. A skipped or unfinished row is NaN."""

    rows: dict[int, Row]  # the pairs that can be used, with their answers' spellings settled
    remarks: tuple[str, ...]
    chances: Array  # [pairs, 2] the answer's probability in A, and the rival's
    metrics: Array  # [pairs, 2]
    effects: Array  # [pairs, L, H], with any MLPs as one more head; or by `places`
    places: tuple[list[range], tuple[str, ...]] | None  # the rows' layers and the columns' tokens
    effect: Summary  # of the pairs that are done
    ranked: list[Head]  # the cells, by the size of their mean effect
    done: int
    skipped: dict[int, str]  # the pairs that this model cannot take, and why
    seconds: float
    kept: tuple[float, float] | None = None  # the mean metric with no head kept, and with the best

    @property
    def usable(self) -> int:
        return len(self.metrics) - len(self.skipped)
