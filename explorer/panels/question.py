"""The question that views share: the answer, its rival, and the position where they are read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.state import Answer
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.words import percent, quoted, quoted_apart, read_in_b
from headscope.explorer.session.store import Store
from headscope.language import Message, join_sentences, tr
from headscope.widgets.base.layout import row
from headscope.widgets.base.scales import format_signed
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import MenuButton, add_action
from headscope.widgets.controls.labels import PlainLabel
from headscope.widgets.controls.token_field import TokenField

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

FORMAT_TIP = Message("A word or a few, a list such as cat, dog, or a range such as 33-99.")
SPACES_TIP = Message(
    "It gets a space if the model finds that likelier. To choose, begin with a space or |."
)
FIELD_TEXTS = {
    Answer.TARGET: (
        Message("Answer"),
        Message(
            "{what} By default, the top prediction in A. {spaces}",
            what=FORMAT_TIP,
            spaces=SPACES_TIP,
        ),
    ),
    Answer.RIVAL: (
        Message("Rival"),
        Message(
            "{what} By default, the top prediction in B. {spaces}",
            what=FORMAT_TIP,
            spaces=SPACES_TIP,
        ),
    ),
}


def probability_sentence(frame: Frame, question: ResolvedQuestion) -> str:
    """Returns the probabilities of the answer and of any rival, as a sentence."""
    token = quoted(frame.a.labels[question.position])
    target, rival = quoted_apart(question.target_label, question.rival_label)
    b_note = "" if question.other_logit_diff is None else read_in_b(frame, question.position)
    prob = percent(question.target_prob)
    rival_prob = percent(question.rival_prob)
    if question.rival and frame.masks:
        sentence = tr(
            "After {after}, {answer} has a chance of {chance}, and {rival} {rival_chance}, with "
            "your masks.",
            after=token,
            answer=target,
            chance=prob,
            rival=rival,
            rival_chance=rival_prob,
        )
    elif question.rival:
        sentence = tr(
            "After {after}, {answer} has a chance of {chance}, and {rival} {rival_chance}.",
            after=token,
            answer=target,
            chance=prob,
            rival=rival,
            rival_chance=rival_prob,
        )
    elif frame.masks:
        sentence = tr(
            "After {after}, {answer} has a chance of {chance}, with your masks.",
            after=token,
            answer=target,
            chance=prob,
        )
    else:
        sentence = tr(
            "After {after}, {answer} has a chance of {chance}.",
            after=token,
            answer=target,
            chance=prob,
        )
    return join_sentences(question.caveat, sentence, b_note)


def favours(question: ResolvedQuestion, effect: float) -> str:
    """Says what a part with this effect on the logit difference does: “favours X over Y”."""
    target, rival = quoted_apart(question.target_label, question.rival_label)
    if not question.rival:
        if effect > 0:
            return tr("raises the score of {answer}", answer=target)
        return tr("lowers the score of {answer}", answer=target)
    winner = target if effect > 0 else rival
    loser = rival if effect > 0 else target
    return tr("favours {winner} over {loser}", winner=winner, loser=loser)


def logit_diff_sentence(question: ResolvedQuestion) -> str:
    """Returns the logit difference between the answer and its rival, in A and in any B."""
    rival = f"“{question.rival_label}”" if question.rival else tr("the average token")
    text = tr(
        "“{answer}” leads {rival} by {lead} logits.",
        answer=question.target_label,
        rival=rival,
        lead=format_signed(question.logit_diff),
    )
    if question.other_logit_diff is not None:
        text = join_sentences(
            text, tr("In B, by {lead}.", lead=format_signed(question.other_logit_diff))
        )
    return text


class QuestionBar(StoreObserver):
    """The fields for the answer and its rival, and the menu for where the answer is read."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.fields = {answer: self._make_field(answer) for answer in Answer}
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
        target = self.fields[Answer.TARGET]
        rival = self.fields[Answer.RIVAL]
        self.numbers = [self]
        self.setLayout(
            row(
                PlainLabel(tr("Answer")),
                target,
                PlainLabel(tr("against")),
                rival,
                self.place,
                None,
                spacing=5,
            )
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
            position = frame.a.find_or_last(frame.state.current_question.position)
            token = quoted(frame.a.labels[position])
            self.place.show_caption(tr("after {token}", token=token), widest=96)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        question = focus.question
        if isinstance(question, ResolvedQuestion):
            self.fields[Answer.TARGET].setPlaceholderText(question.target_label)
            self.fields[Answer.RIVAL].setPlaceholderText(question.rival_label or tr("any other"))
        else:
            self.show_nothing("")

    def show_nothing(self, hint: str) -> None:
        for field in self.fields.values():
            field.setPlaceholderText("")

    def _make_field(self, answer: Answer) -> TokenField:
        name, tip = FIELD_TEXTS[answer]
        field = TokenField(name, tip)
        apply_scaled(field.setMinimumWidth, 50)
        apply_scaled(field.setMaximumWidth, 130)
        field.textEdited.connect(lambda text: self.store.ask(**{answer: text}))
        return field
