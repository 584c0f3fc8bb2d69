"""The room's question: which answer, against which, and after which token."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.state import Answer
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.words import percent, quoted, quoted_apart, read_in_b
from headscope.explorer.session.store import Store
from headscope.language import Message, sentences, tr
from headscope.widgets.base.layout import row
from headscope.widgets.base.scales import signed
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import MenuButton, add_action
from headscope.widgets.controls.labels import Plain
from headscope.widgets.controls.token_field import TokenField

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

WHAT = Message("One token, a list such as cat, dog, or a range such as 33-99.")
SPACES = Message(
    "It gets a space if the model finds that likelier. To choose, begin with a space or |."
)
FIELDS = {
    Answer.TARGET: (
        Message("Answer"),
        Message("{what} By default, the top prediction in A. {spaces}", what=WHAT, spaces=SPACES),
    ),
    Answer.RIVAL: (
        Message("Rival"),
        Message("{what} By default, the top prediction in B. {spaces}", what=WHAT, spaces=SPACES),
    ),
}


def chance_sentence(frame: Frame, asked: ResolvedQuestion) -> str:
    after = quoted(frame.a.labels[asked.position])
    target, rival = quoted_apart(asked.target_label, asked.rival_label)
    in_b = "" if asked.other_lead is None else read_in_b(frame, asked.position)
    chance = percent(asked.chance)
    rival_chance = percent(asked.rival_chance)
    if asked.rival and frame.masks:
        said = tr(
            "After {after}, {answer} has a chance of {chance}, and {rival} {rival_chance}, with "
            "your masks.",
            after=after,
            answer=target,
            chance=chance,
            rival=rival,
            rival_chance=rival_chance,
        )
    elif asked.rival:
        said = tr(
            "After {after}, {answer} has a chance of {chance}, and {rival} {rival_chance}.",
            after=after,
            answer=target,
            chance=chance,
            rival=rival,
            rival_chance=rival_chance,
        )
    elif frame.masks:
        said = tr(
            "After {after}, {answer} has a chance of {chance}, with your masks.",
            after=after,
            answer=target,
            chance=chance,
        )
    else:
        said = tr(
            "After {after}, {answer} has a chance of {chance}.",
            after=after,
            answer=target,
            chance=chance,
        )
    return sentences(said, in_b)


def favours(asked: ResolvedQuestion, effect: float) -> str:
    """Returns what a part with this effect on the lead does, as in “favours X over Y”."""
    target, rival = quoted_apart(asked.target_label, asked.rival_label)
    if not asked.rival:
        return (
            tr("raises the score of {answer}", answer=target)
            if effect > 0
            else tr("lowers the score of {answer}", answer=target)
        )
    winner, loser = (target, rival) if effect > 0 else (rival, target)
    return tr("favours {winner} over {loser}", winner=winner, loser=loser)


def lead_sentence(asked: ResolvedQuestion) -> str:
    rival = tr("the average token") if not asked.rival else f"“{asked.rival_label}”"
    text = tr(
        "“{answer}” leads {rival} by {lead} logits.",
        answer=asked.target_label,
        rival=rival,
        lead=signed(asked.lead),
    )
    if asked.other_lead is not None:
        text = sentences(text, tr("In B, by {lead}.", lead=signed(asked.other_lead)))
    return text


class QuestionBar(Follower):
    """The fields for the answer and its rival, and the menu for where the answer is read."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.fields = {answer: self._field(answer) for answer in Answer}
        self.place = MenuButton(
            tr("Read after"), tr("Where the answer is read. It stays as you click around.")
        )
        self.place.setProperty("tight", True)
        menu = self.place.menu()
        tip = tr("Follow the end of the text")
        add_action(menu, tr("After the last token"), tip, lambda: store.ask(position=None))
        add_action(menu, tr("After the chosen token"), tr("And stay there"), store.ask_at_chosen)
        menu.addSeparator()
        self.average = add_action(
            menu,
            tr("Against the average token"),
            tr("In place of B's top prediction, when no rival is typed"),
            lambda: store.ask(average=not store.state.question.average),
        )
        self.average.setCheckable(True)
        target, rival = self.fields.values()
        self.numbers = [self]
        self.setLayout(
            row(Plain(tr("Answer")), target, Plain(tr("not")), rival, self.place, spacing=5)
        )

    def show_state(self, state: State) -> None:
        for answer, field in self.fields.items():
            field.show_text(getattr(state.question, answer))
        self.average.setChecked(state.question.average)

    def has_part(self, frame: Frame) -> bool:
        """Returns True, so the fields stay usable though an early Frame has no answers."""
        return True

    def show_frame(self, frame: Frame | None) -> None:
        super().show_frame(frame)
        if frame and frame.a:
            token = quoted(frame.a.labels[frame.a.find_or_last(frame.state.asked.position)])
            self.place.show_caption(tr("after {token}", token=token), widest=96)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if isinstance(asked := focus.question, ResolvedQuestion):
            self.fields[Answer.TARGET].setPlaceholderText(asked.target_label)
            self.fields[Answer.RIVAL].setPlaceholderText(asked.rival_label or tr("the average"))
        else:
            self.show_nothing("")

    def show_nothing(self, hint: str) -> None:
        for field in self.fields.values():
            field.setPlaceholderText("")

    def _field(self, answer: Answer) -> TokenField:
        field = TokenField(*FIELDS[answer])
        sized(field.setMinimumWidth, 50)
        sized(field.setMaximumWidth, 130)
        field.textEdited.connect(lambda text: self.store.ask(**{answer: text}))
        return field
