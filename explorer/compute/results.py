"""Results that several views share. Imports no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from headscope.language import Message
from headscope.models.heads import Head

if TYPE_CHECKING:
    from headscope.models.analysis.answer_tokens import Answers, TokenSet
    from headscope.models.analysis.circuits.suggestions import Suggestion
    from headscope.models.analysis.passages.passage import Passage
    from headscope.models.analysis.studies.cases import Row
    from headscope.models.analysis.studies.summary import Summary
    from headscope.models.runs.trace import Array


class FoundPassages(NamedTuple):
    """The passages where a head matters, the largest effect first, as far as they are known."""

    passages: tuple[Passage, ...]
    is_complete: bool


@runtime_checkable
class ListsPassages(Protocol):
    """A view's result that offers passages to try."""

    @property
    def passages(self) -> tuple[Passage, ...]: ...


class ScriptAnswers(NamedTuple):
    """The target and the rival, as a generated script writes them."""

    target: TokenSet
    rival: TokenSet | None


class ResolvedQuestion(NamedTuple):
    """The Question, resolved to the open model's tokens, with the numbers that answer it."""

    position: int  # the token of A after which the answer is read
    target: Answers
    rival: Answers  # empty for the average token
    target_label: str
    rival_label: str
    spelled: ScriptAnswers
    logit_diff: float  # the target's logit minus the rival's, in A
    other_logit_diff: float | None  # the same in B
    target_prob: float  # the target's probability in A
    rival_prob: float
    remarks: tuple[str, ...]
    caveat: str = ""  # if it stands for a longer answer

    @property
    def has_set(self) -> bool:
        return len(self.target) > 1 or len(self.rival) > 1


class NoResult(NamedTuple):
    """Why a view has nothing to show, and what to do."""

    problem: str
    headline: str = Message("That question cannot be asked.")
    needs_text_b: bool = False
    suggestions: list[Suggestion] | None = None  # of a text B, once they have been looked for


class TokenAxes(NamedTuple):
    """What the rows and columns stand for, in a study whose effects are by token."""

    layers: list[range]  # for each row
    token_labels: tuple[str, ...]  # for each column


class CircuitMetrics(NamedTuple):
    """The mean metric of real runs that keep only some of the heads."""

    with_none: float
    with_best: float


class StudyResult(NamedTuple):
    """The results for a set of pairs, a row for each. A skipped or unfinished row is NaN."""

    rows: dict[int, Row]  # the pairs that can be used, with their answers' spellings settled
    remarks: tuple[str, ...]
    chances: Array  # [pairs, 2] the answer's probability in A, and the rival's
    metrics: Array  # [pairs, 2]
    effects: Array  # [pairs, L, H], with any MLPs as one more head; or by token
    places: TokenAxes | None  # None if the effects are by head
    effect: Summary  # of the pairs that are done
    ranked: list[Head]  # the cells, by the size of their mean effect
    done: int  # how many pairs
    skipped: dict[int, str]  # the pairs that this model cannot run, and why
    seconds: float
    has_long_answer: bool
    kept: CircuitMetrics | None = None

    @property
    def usable(self) -> int:
        """Returns how many pairs are not skipped."""
        return len(self.metrics) - len(self.skipped)
