"""The room's question: which answer, against which, and after which token."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.state import Answer
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.words import percent, quoted, read_in_b
from headscope.explorer.session.store import Store
from headscope.widgets.base.layout import row
from headscope.widgets.base.scales import signed
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import MenuButton, add_action
from headscope.widgets.controls.labels import Plain
from headscope.widgets.controls.token_field import TokenField

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

WHAT = "One token, a list such as cat, dog, or a range such as 33-99."
SPACES = "It gets a space if the model finds that likelier. To choose, begin with a space or |."
FIELDS = {
    Answer.TARGET: ("Answer", f"{WHAT} By default, the top prediction in A. {SPACES}"),
    Answer.RIVAL: ("Rival", f"{WHAT} By default, the top prediction in B. {SPACES}"),
}


def chance_sentence(frame: Frame, asked: ResolvedQuestion) -> str:
    after, target = quoted(frame.a.labels[asked.position]), quoted(asked.target_label)
    in_b = "" if asked.other_lead is None else read_in_b(frame, asked.position)
    masked = ", with your masks" * bool(frame.masks)
    chances = f"{target} has a chance of {percent(asked.chance)}"
    if asked.rival:
        chances += f", and {quoted(asked.rival_label)} {percent(asked.rival_chance)}"
    return f"After {after}, {chances}{masked}.{in_b}"


def favours(asked: ResolvedQuestion, effect: float) -> str:
    """Returns what a part with this effect on the lead does, as in “favours X over Y”."""
    target, rival = quoted(asked.target_label), quoted(asked.rival_label)
    if not asked.rival:
        return f"{'raises' if effect > 0 else 'lowers'} the score of {target}"
    if target == rival:  # they differ only in a space
        target, rival = f"“{asked.target_label}”", f"“{asked.rival_label}”"
    return f"favours {target} over {rival}" if effect > 0 else f"favours {rival} over {target}"


def lead_sentence(asked: ResolvedQuestion) -> str:
    rival = "the average token" if not asked.rival else f"“{asked.rival_label}”"
    text = f"“{asked.target_label}” leads {rival} by {signed(asked.lead)} logits."
    if asked.other_lead is not None:
        text += f" In B, by {signed(asked.other_lead)}."
    return text


class QuestionBar(Follower):
    """The fields for the answer and its rival, and the menu for where the answer is read."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.fields = {answer: self._field(answer) for answer in Answer}
        self.place = MenuButton(
            "Read after", "Where the answer is read. It stays as you click around."
        )
        self.place.setProperty("tight", True)
        menu = self.place.menu()
        tip = "Follow the end of the text"
        add_action(menu, "After the last token", tip, lambda: store.ask(position=None))
        add_action(menu, "After the chosen token", "And stay there", store.ask_at_chosen)
        menu.addSeparator()
        self.average = add_action(
            menu,
            "Against the average token",
            "In place of B's top prediction, when no rival is typed",
            lambda: store.ask(average=not store.state.question.average),
        )
        self.average.setCheckable(True)
        target, rival = self.fields.values()
        self.numbers = [self]
        self.setLayout(row(Plain("Answer"), target, Plain("not"), rival, self.place, spacing=5))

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
            token = quoted(frame.a.labels[frame.a.find_or_last(frame.state.question.position)])
            self.place.show_caption(f"after {token}", widest=96)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if isinstance(asked := focus.question, ResolvedQuestion):
            self.fields[Answer.TARGET].setPlaceholderText(asked.target_label)
            self.fields[Answer.RIVAL].setPlaceholderText(asked.rival_label or "the average")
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
