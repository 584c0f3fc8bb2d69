"""All that the user chose, as one frozen value. Imports neither torch nor Qt."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Annotated, Any, Protocol, Self, TypeAlias, TypeVar, runtime_checkable

from pydantic import Field

from headscope.explorer.document.fields import KeptTokens, Mark, NamedHead, SavedMemory, Whole
from headscope.explorer.document.masks import MaskList, after_edit
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.splice import Splice
from headscope.explorer.registry import Pane, View
from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory, Stage
from headscope.models.designs.design import BY_HAND, Design
from headscope.models.designs.starts import NEAREST_ARTICLE
from headscope.models.limits import MAX_PAIRS
from headscope.models.rules.verdicts import Trait
from headscope.models.tokenizers.base import KeptToken, Tokens

C = TypeVar("C")

MAX_WORD_LENGTH = 40  # characters
MAX_TEMPERATURE = 2.0

StatePart: TypeAlias = str | type
"""Names a piece of a State: a field, or the class of a view's choices."""


class Pattern(StrEnum):
    """Whose weights the grid shows."""

    USED = "used"
    RULE = "rule"
    CHANGE = "change"
    MATTERS = "matters"  # no weights, but each link's estimated effect on the answer


class Show(StrEnum):
    """What the wall shows of each head."""

    PATTERN = "pattern"  # without the start token, which would be a dark bar in most
    LINK = "link"
    CHANGE = "change"
    CHANGE_IN_SET = "change in set"  # between two models, over the texts of all the pairs
    MATTERS = "matters"
    WORD = "word"  # the heads whose passages look at a word, or write it
    PREVIOUS = Trait.PREVIOUS
    SAME = Trait.SAME
    INDUCTION = Trait.INDUCTION
    COPYING = Trait.COPYING
    RESTING = Trait.RESTING


class Fold(StrEnum):
    """A part of the window that stays folded, and is not computed, until the user asks for it."""

    CARD = "card"
    QUERY = "query"  # the table of words in the query's place
    ARITHMETIC = "arithmetic"
    DIRECTIONS = "directions"
    NUMBERS = "numbers"


@dataclass(frozen=True)
class GridChoices:
    """The stage and the weights that the attention grid shows."""

    stage: Stage = Stage.SOFTMAX
    pattern: Pattern = Pattern.USED


@dataclass(frozen=True)
class WallChoices:
    """The user's choice of what the wall shows of each head."""

    show: Show = Show.PATTERN
    word: Annotated[str, Field(max_length=MAX_WORD_LENGTH)] = ""  # for Show.WORD

    @property
    def trait(self) -> Trait | None:
        return next((trait for trait in Trait if trait.value == self.show.value), None)


class Side(StrEnum):
    """Which text or model the window shows, when there are two."""

    A = "a"
    B = "b"
    DIFFERENCE = "difference"  # A's tokens, with B's numbers subtracted from A's


class Answer(StrEnum):
    """The fields of a Question that name a token."""

    TARGET = "target"
    RIVAL = "rival"


@dataclass(frozen=True)
class Question:
    """Which logit difference to measure: a target minus a rival, as the next token in text A.

    Each is a token or a set of them, as typed, so the model may choose their spelling: see
    tokenizers/answer_syntax.py.
    """

    target: str = ""  # by default, the unmasked model's top prediction in A
    rival: str = ""  # by default its top prediction in B, if that is another
    average: bool = False  # with no rival typed, the average token even though there is a B
    position: Mark | None = None  # by default, the last token


@dataclass(frozen=True)
class Pair:
    """Two texts and their answers: one row of a study."""

    text: str
    other: str  # empty if it has no text B
    target: str
    against: str = ""  # the two answers are as typed, like a Question's

    @property
    def question(self) -> Question:
        return Question(self.target, self.against, average=not self.against)


def on_mixed_rivals(pairs: Sequence[Pair]) -> str:
    """Returns a warning if only some pairs have a rival, since their metrics are then unalike."""
    n_without_rival = sum(not pair.against for pair in pairs)
    if n_without_rival in (0, len(pairs)):
        return ""
    return Message(
        "A rival is missing in {without:,} of the {count:,} pairs. Their leads are over the "
        "average token, and so are far larger.",
        without=n_without_rival,
        count=len(pairs),
    )


@dataclass(frozen=True)
class RunChoice:
    """All that decides one run: a model, a text and masks. Texts A and B each have one."""

    model: ModelChoice
    step: int | None  # on the model's timeline
    text: str
    kept: tuple[KeptToken, ...]  # the tokens of the text that the model wrote
    start_token: bool | None
    masks: MaskList  # their tokens are A's
    rule_heads: int  # how many of the safest heads are replaced by their rules
    memory: Memory | None


# These fields are the user's work, which undo records. The rest only choose what is shown.
WORK = (
    "text",
    "other",
    "other_model",
    "start_token",
    "masks",
    "rule_heads",
    "memory",
    "question",
    "pairs",
    "kept",
    "other_kept",
    "notes",
    "design",
)


@runtime_checkable
class HoldsMarks(Protocol):
    """The choices of a view that marks tokens. The marks follow the text as it is edited."""

    def carried(self, splice: Splice) -> Self: ...


@runtime_checkable
class HoldsMarksOfA(Protocol):
    """The choices of a view that marks tokens of text A, whichever text is shown."""

    def carried_in_a(self, splice: Splice) -> Self: ...


@dataclass(frozen=True)
class State:
    """All that the user chose: the model, the texts, the masks and what is shown.

    `text`, `other` and `question` are the user's own. What is run and shown is `a`, `b` and
    `current_question`, which are derived from those, or from the shown pair.
    """

    model: ModelChoice = field(default_factory=ModelChoice)
    text: str = "The fat cat sat on the mat"
    other: str | None = None  # text B
    other_model: OtherModel | None = None  # if there is one, it is B, in place of that text
    kept: KeptTokens = ()  # the tokens of the text that the model wrote
    other_kept: KeptTokens = ()  # the same for text B
    side: Side = Side.A
    start_token: bool | None = None  # by default, as the model's makers advise
    masks: MaskList = ()
    rule_heads: Whole = 0  # how many of the safest heads are replaced by their rules
    memory: SavedMemory | None = None  # by default, heads see the whole text
    head: NamedHead = (3, 2)
    pinned: Mark | None = None  # in the shown text; with none, the chosen token is its last
    second: Mark | None = None  # a second marked token, such as the other end of a link
    hide_start: bool = False
    view: View = View.STEPS
    unfolded: tuple[Fold, ...] = ()
    grid: GridChoices = field(default_factory=GridChoices)
    wall: WallChoices = field(default_factory=WallChoices)
    question: Question = field(default_factory=Question)
    temperature: Annotated[float, Field(ge=0.1, le=MAX_TEMPERATURE)] = 1.0
    pairs: Annotated[tuple[Pair, ...], Field(max_length=MAX_PAIRS)] = ()
    over_pairs: bool = False  # the views that can, show all the pairs in place of A and B
    pair: Whole = 0  # the index of the pair that the other panels then show
    step: Whole | None = None  # on the model's timeline; by default the latest
    notes: str | None = None  # the user's own, for whoever opens the file
    design: Design | None = None  # the user's own head, which is run if the model is BY_HAND
    choices: tuple[object, ...] = ()  # each view's choices, where they are not the defaults

    @property
    def work_fields(self) -> dict[str, Hashable]:
        """Returns the fields that undo records, by name."""
        return {name: getattr(self, name) for name in WORK}

    @property
    def sources(self) -> list[str]:
        """Returns the name or path of each model and tokenizer that it names."""
        models = [self.model]
        if self.other_model and self.other_model.model:
            models.append(self.other_model.model)
        sources = [source for model in models for source in (model.source, model.tokenizer)]
        return [source for source in dict.fromkeys(sources) if source]

    @property
    def design_in_use(self) -> Design | None:
        """Returns the user's own head if it is the model, and otherwise None."""
        return (self.design or NEAREST_ARTICLE) if self.model.source == BY_HAND else None

    @property
    def has_b(self) -> bool:
        return self._text_b is not None or self.other_model is not None

    @property
    def shows_b(self) -> bool:
        """Whether text B is shown."""
        return self._text_b is not None and self.side is Side.B and not self.other_model

    @property
    def shows_other_model(self) -> bool:
        """Whether model B is shown. It is then shown alone, as if it were the only model."""
        return self.other_model is not None and self.side is Side.B

    @property
    def shows_difference(self) -> bool:
        return self.has_b and self.side is Side.DIFFERENCE

    @property
    def shows_pairs(self) -> bool:
        return self.over_pairs and bool(self.pairs) and Pane.PAIRS in self.view.panes

    @property
    def shows_matters(self) -> bool:
        """Whether the grid or the wall shows the links' effects in place of weights."""
        in_grid = self.grid == GridChoices(pattern=Pattern.MATTERS) and Pane.GRID in self.view.panes
        return in_grid or (self.wall.show is Show.MATTERS and Pane.HEADS in self.view.panes)

    @property
    def shown_pair(self) -> Pair | None:
        """Returns the pair that is shown in place of the user's texts, beside all the pairs."""
        return self.pairs[min(self.pair, len(self.pairs) - 1)] if self.shows_pairs else None

    @property
    def current_question(self) -> Question:
        """Returns the question of the shown texts."""
        pair = self.shown_pair
        return pair.question if pair else self.question

    @property
    def a(self) -> RunChoice:
        """Returns the run of text A. A pair's has only the masks that fit any text."""
        text = self.text
        kept = self.kept
        masks = self.masks
        if pair := self.shown_pair:
            text = pair.text
            kept = ()
            masks = tuple(entry for entry in masks if not entry.names_tokens)
        return RunChoice(
            self.model, self.step, text, kept, self.start_token, masks, self.rule_heads, self.memory
        )

    @property
    def b(self) -> RunChoice | None:
        """Returns the run of text B, if A is compared with one."""
        if self._text_b is None or self.other_model:
            return None
        kept = () if self.shows_pairs else self.other_kept
        return replace(self.a, text=self._text_b, kept=kept)

    @property
    def _text_b(self) -> str | None:
        if pair := self.shown_pair:
            return pair.other or None
        return self.other

    @property
    def on_show(self) -> RunChoice:
        """Returns the run of the shown text."""
        return self.b if self.b and self.shows_b else self.a

    def of(self, kind: type[C]) -> C:
        """Returns one view's choices, given their class. They are the defaults if none are set."""
        return next((choices for choices in self.choices if type(choices) is kind), None) or kind()

    def choosing(self, *new: object) -> Self:
        """Returns this State with some views' choices replaced. Defaults are not stored."""
        by_class = {type(choices): choices for choices in (*self.choices, *new)}
        non_default = [choices for kind, choices in by_class.items() if choices != kind()]
        non_default.sort(key=lambda choices: type(choices).__name__)
        return replace(self, choices=tuple(non_default))

    def differences(self, other: "State") -> set[StatePart]:
        parts: list[StatePart] = [
            member.name for member in fields(self) if member.name != "choices"
        ]
        parts += map(type, self.choices + other.choices)
        return {part for part in parts if self.part(part) != other.part(part)}

    def part(self, part: StatePart) -> object:
        return getattr(self, part) if isinstance(part, str) else self.of(part)

    def with_parts(self, parts: Mapping[StatePart, Any]) -> Self:
        named = {name: value for name, value in parts.items() if isinstance(name, str)}
        view_choices = [value for part, value in parts.items() if part not in named]
        return replace(self, **named).choosing(*view_choices)

    def as_new_document(self, text: str = "") -> "State":
        """Returns a new document's State, with only this one's model and display settings."""
        return State(
            text=text,
            design=self.design_in_use,
            model=self.model,
            step=self.step,
            start_token=self.start_token,
            head=self.head,
            hide_start=self.hide_start,
            view=self.view,
            grid=self.grid,
            wall=self.wall,
            unfolded=self.unfolded,
        )

    def unmasked(self) -> Self:
        return replace(self, masks=(), rule_heads=0, memory=None)

    def unfolding(self, fold: Fold, *, is_open: bool = True) -> Self:
        open_folds = {*self.unfolded, fold} if is_open else set(self.unfolded) - {fold}
        return replace(self, unfolded=tuple(member for member in Fold if member in open_folds))

    def with_model(self, model: ModelChoice) -> Self:
        """Returns this State on another model.

        A new source starts at its latest step, with its usual start token unless that is off.
        """
        if model.source == self.model.source:
            return replace(self, model=model)
        start_token = False if self.start_token is False else None
        return replace(self, model=model, step=None, start_token=start_token)

    def with_other_model(self, other: OtherModel) -> Self:
        """Returns this State with a model as B, and the heads that differ most on the wall."""
        base = replace(self, pinned=None, second=None) if self.shows_b else self
        wall = self.wall if self.wall.show is Show.CHANGE_IN_SET else WallChoices(Show.CHANGE)
        return replace(
            base, other_model=other, other=None, other_kept=(), side=Side.DIFFERENCE, wall=wall
        )

    def with_design(self, design: Design) -> Self:
        """Returns this State with the user's own head as its model."""
        if self.design_in_use:
            return replace(self, design=design)
        return replace(self.with_model(ModelChoice(BY_HAND)), design=design)

    def with_text(self, text: str, cursor: int | None = None) -> Self:
        """Returns this State with a new text A, and its marks on the same tokens as before.

        `cursor` is where the edit ended.
        """
        splice = Splice.between(self.text, text, cursor)
        question = replace(self.question, position=splice.carry(self.question.position))
        state = self if self.shows_b else self._with_marks_moved(splice)
        state = state.with_masks_moved(splice)
        return replace(state, text=text, question=question, kept=splice.move_kept_tokens(self.kept))

    def with_other(self, other: str, cursor: int | None = None) -> Self:
        splice = Splice.between(self.other or "", other, cursor)
        state = self._with_marks_moved(splice) if self.shows_b else self
        return replace(state, other=other, other_kept=splice.move_kept_tokens(self.other_kept))

    def with_tokens(self, tokens: Tokens) -> Self:
        """Returns this State with `tokens` as the shown text, and no token pinned."""
        if self.shows_b:
            return replace(self.with_other(tokens.text), other_kept=tokens.kept, pinned=None)
        return replace(self.with_text(tokens.text), kept=tokens.kept, pinned=None)

    def with_pairs(self, pairs: tuple[Pair, ...]) -> Self:
        """Returns this State with a set of pairs, in a view that can show them."""
        state = replace(self, pairs=pairs).with_open_pair_chosen()
        if pairs and self.other_model and Pane.HEADS in self.view.panes:
            return replace(state, wall=WallChoices(Show.CHANGE_IN_SET))
        view = self.view if Pane.PAIRS in self.view.panes else View.EFFECTS
        return replace(state, over_pairs=bool(pairs), view=view)

    def with_open_pair_chosen(self) -> Self:
        """Returns this State with the pair that is in A and B chosen, or else the first."""
        texts = [(pair.text, pair.other) for pair in self.pairs]
        own_texts = (self.text, self.other or "")
        return replace(self, pair=texts.index(own_texts) if own_texts in texts else 0)

    def with_pair_opened(self, index: int) -> Self:
        """Returns this State with a pair as the user's own texts and question, shown alone."""
        pair = self.pairs[index]
        return replace(
            self.with_masks_moved(Splice.between(self.text, pair.text)),
            text=pair.text,
            other=pair.other or None,
            kept=(),
            other_kept=(),
            question=pair.question,
            pair=index,
            over_pairs=False,
        )

    def with_masks_moved(self, splice: Splice) -> Self:
        """Returns this State with its masks, and the views' marks in A, moved by an edit of A."""
        moved = [
            choices.carried_in_a(splice)
            for choices in self.choices
            if isinstance(choices, HoldsMarksOfA)
        ]
        return replace(self, masks=after_edit(self.masks, splice)).choosing(*moved)

    def _with_marks_moved(self, splice: Splice) -> Self:
        moved = [
            choices.carried(splice) for choices in self.choices if isinstance(choices, HoldsMarks)
        ]
        pinned = splice.carry(self.pinned)
        second = splice.carry(self.second)
        return replace(self, pinned=pinned, second=second).choosing(*moved)

    def fitted_to(self, model: ModelChoice, config: Config) -> Self:
        """Returns this State as one model can show it, with a head that it has."""
        fitted_head = self.head if config.has_head(self.head) else config.nearest_head(self.head)
        rule_heads = min(self.rule_heads, config.n_layers * config.n_heads)
        if (model, fitted_head, rule_heads) == (self.model, self.head, self.rule_heads):
            return self
        return replace(self, model=model, head=fitted_head, rule_heads=rule_heads)
