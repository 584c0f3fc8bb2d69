"""The wall of all heads."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.document.state import Show, WallChoices
from headscope.explorer.panels.base import Follower, Landmark
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.words import estimate_words, quoted
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, sentences, tr, translated
from headscope.models.heads import Head, head_name
from headscope.models.rules.kinds import Kind, Trait
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Array, Scale, precise, short
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.wall import Thumbnails, Tiles, Wall
from headscope.widgets.controls.buttons import Choice
from headscope.widgets.controls.labels import Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.wall import WallArrays
    from headscope.explorer.document.state import State

SHOWS = (
    (
        Show.PATTERN,
        Message("Patterns"),
        Message("Each head's attention grid, without the start token"),
    ),
    (Show.WHOLE, Message("With the start"), Message("The same grids, with the start token")),
    (
        Show.LINK,
        Message("Link"),
        Message("How strongly each head links the chosen token and a second one"),
    ),
    (
        Show.CHANGE,
        Message("Change"),
        Message("How much of each head's attention the masks move, or B differs in"),
    ),
    (
        Show.CHANGE_IN_SET,
        Message("Change, all pairs"),
        Message("How far models A and B differ, over all their texts"),
    ),
    (
        Show.MATTERS,
        Message("Matters"),
        Message("An estimate of how much each link helps the answer, or harms it"),
    ),
    (
        Show.KIND,
        Message("Kinds"),
        Message("The kind of each head, by its strongest habit that passed a control"),
    ),
    (
        Show.PREVIOUS,
        Message("Previous token"),
        Message("Rank heads by their weight on the token before, in prose"),
    ),
    (
        Show.SAME,
        Message("Same token"),
        Message("Rank heads by their weight on a random token's earlier copy"),
    ),
    (
        Show.INDUCTION,
        Message("Induction"),
        Message("Rank heads by their weight on the token after that copy"),
    ),
    (
        Show.COPYING,
        Message("Copying"),
        Message("Rank heads by the logits that they add to the token they look at"),
    ),
    (
        Show.RESTING,
        Message("Resting"),
        Message("Rank heads by their weight on the start token, in prose"),
    ),
)
MEANINGS = {
    Trait.PREVIOUS: Message("weight on the previous token"),
    Trait.SAME: Message("weight on the earlier copy"),
    Trait.INDUCTION: Message("weight on the token after the copy"),
    Trait.COPYING: Message("logits for the token looked at"),
    Trait.RESTING: Message("weight on the start token"),
}
HINT = Message("A row is a layer. Click a head.")
RANKED = 9  # heads that show their rank
NOTABLE = 0.1  # a lower score earns no rank
CHANGED = 1e-4  # a smaller change between two models is only rounding
KIND_LETTERS = dict(zip(Kind, "·DPSTIWC", strict=True))


def connect_wall(wall: Wall, store: Store) -> None:
    wall.chosen.connect(store.choose_head)
    wall.mask_toggled.connect(store.masks.toggle)
    wall.layer_toggled.connect(store.masks.toggle_layer)
    wall.isolated.connect(store.masks.isolate)
    wall.hovered.connect(store.hover_head)


def mark_wall(wall: Wall, store: Store) -> None:
    """Marks the chosen, hovered and masked heads on the wall.

    The user's masks are badged at once, and the slider's when the worker says which they are.
    """
    letters = {}
    if frame := store.latest:
        heads = frame.opened.config.n_heads
        replaced = frame.safest[: frame.state.rule_heads]
        own = badges(store.masks.placed().masks, heads)
        letters = dict.fromkeys(replaced, "R") | {x: y for x, y in own.items() if x[1] < heads}
    wall.show_marks(store.shown.head, letters, store.hovered_head)


class WallView(Follower):
    """The wall of heads, with its legend and its menu of what to show."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.choice = Choice(tr("Show"), tr("What to show of each head"), SHOWS)
        self.wall = Wall(tr("All heads"))
        self.legend = Legend()
        self.heading = Line(tr("All heads"), "title")
        heading = row(self.heading, self.choice)
        self.setLayout(column(heading, self.wall, self.legend, spacing=3))
        self.numbers = [self.wall]
        Landmark.WALL.mark(self.wall)
        self.choice.chosen.connect(lambda show: store.update(wall=WallChoices(show)))
        connect_wall(self.wall, store)

    def show_state(self, state: State) -> None:
        show = state.wall.show
        self.choice.show_value(show, tr("Show") if show is Show.PATTERN else "")
        self.choice.options[Show.CHANGE_IN_SET].setVisible(state.other_model is not None)
        config = self.store.opened.config if self.store.opened else None
        is_brief = config and state.wall.show is Show.PATTERN
        count = config.n_layers * config.n_heads if config and is_brief else 0
        self.heading.setText(
            tr("The one head")
            if count == 1
            else tr("All {count} heads", count=count)
            if count
            else tr("All heads")
        )

    def show_marks(self) -> None:
        mark_wall(self.wall, self.store)

    def show_nothing(self, hint: str) -> None:
        self.wall.hint = hint
        self.wall.show_content(None)
        self.legend.show_scale(None)

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_frame(self, frame: Frame | None) -> None:
        if frame and Pane.HEADS not in frame.state.view.panes:
            self.blank("")
        elif frame is None or frame.wall is None:
            super().show_frame(frame)
        elif self.is_new(frame.wall, len(frame.rules), len(frame.traits)):
            self._show_arrays(frame, frame.wall)

    def _show_arrays(self, frame: Frame, arrays: WallArrays) -> None:
        labels = frame.tokens.labels
        config = frame.opened.config
        unknown = np.full((config.n_layers, config.n_heads), np.nan, np.float32)
        content: Thumbnails | Tiles
        if arrays.show is Show.KIND:
            content = self._kinds(frame, unknown)
        elif trait := frame.state.wall.trait:
            scores = frame.traits.get(trait, unknown)
            scale = Scale.fitting(np.nan_to_num(scores)) if trait is Trait.COPYING else Scale()
            content = self._ranks(scores, scale, MEANINGS[trait], NOTABLE)
        elif arrays.values is None:
            content = Tiles(
                unknown, Scale(), str, lambda head: tr("Head {head}", head=head_name(head))
            )
            self.legend.show_scale(None, _why_blank(frame, arrays))
        elif arrays.show in (Show.PATTERN, Show.MATTERS):
            content = self._thumbnails(frame, arrays, arrays.values)
        elif arrays.link:
            query, key = (quoted(labels[n]) for n in arrays.link)
            scale = Scale.fitting(np.nan_to_num(arrays.values)) if frame.subtracts else Scale()
            meaning = f"{query} → {key}"
            content = self._tiles(
                arrays.values,
                scale,
                tr("{meaning}, A less B", meaning=meaning) if frame.subtracts else meaning,
            )
        elif frame.other and (frame.subtracts or arrays.show is Show.CHANGE_IN_SET):
            scale = Scale.fitting(np.nan_to_num(arrays.values), signed=False)
            meaning = tr("attention that differs between the models")
            content = self._ranks(arrays.values, scale, meaning, CHANGED)
        else:
            scale = Scale.fitting(np.nan_to_num(arrays.values), signed=False)
            meaning = tr("attention moved") if frame.masks else tr("no masks yet")
            content = self._tiles(
                arrays.values, scale, tr("A and B differ") if frame.subtracts else meaning
            )
        self.wall.show_content(content, config.heads_per_kv)

    def _thumbnails(self, frame: Frame, arrays: WallArrays, values: Array) -> Thumbnails:
        labels = frame.tokens.labels
        sight = arrays.sight
        keys = arrays.keys
        meaning = tr("weight, A less B") if frame.subtracts else tr("weight")
        meaning = estimate_words(frame) if arrays.show is Show.MATTERS else meaning
        assert sight is not None and keys
        span = keys.span

        def describe(head: Head, query: int, column: int) -> str:
            own = keys.columns[column]
            key = (
                labels[own[0]]
                if len(own) == 1
                else tr("the strongest of tokens {first}–{last}", first=own[0], last=own[-1])
            )
            number = sentences(meaning, precise(values[*head, query, column]))
            return tr(
                "Head {head}\n{query} → {key}: {number}",
                head=head_name(head),
                query=labels[span[query]],
                key=key,
                number=number,
            )

        is_part = len(span) + frame.tokens.has_start < len(labels)
        note = tr("queries {first}–{last}", first=span[0], last=span[-1]) if is_part else meaning
        if frame.matters and arrays.show is Show.MATTERS:
            self.legend.show_scale(
                scale := Scale(frame.matters.limit, signed=True), tr("estimates; pink helps")
            )
            return Thumbnails(values, sight, describe, frame.depth, scale)
        if frame.subtracts:
            self.legend.show_scale(scale := Scale.fitting(values), note)
            return Thumbnails(values, sight, describe, frame.depth, scale)
        if arrays.peaks is None:
            self.legend.show_scale(*((Scale(), note) if is_part else (None, HINT)))
            return Thumbnails(values, sight, describe, frame.depth)
        self.legend.show_scale(Scale(), note, ends=("0", tr("own peak")))
        return Thumbnails(values / arrays.peaks[..., None, None], sight, describe, frame.depth)

    def _tiles(self, values: Array, scale: Scale, meaning: str) -> Tiles:
        self.legend.show_scale(scale, meaning)
        return Tiles(
            values,
            scale,
            caption=lambda x: short(x).replace("0.", ".").removesuffix(".00") * (abs(x) >= 0.01),
            describe=lambda head: tr(
                "Head {head}\n{meaning}: {value}",
                head=head_name(head),
                meaning=meaning,
                value=precise(values[head]),
            ),
        )

    def _ranks(self, values: Array, scale: Scale, meaning: str, least: float) -> Tiles:
        order = np.argsort(-values, axis=None, kind="stable").tolist()
        ranks = {divmod(number, values.shape[1]): n for n, number in enumerate(order, 1)}
        best = [head for head in list(ranks)[:RANKED] if values[head] >= least]
        captions = {float(values[head]): str(ranks[head]) for head in reversed(best)}

        def describe(head: Head) -> str:
            score = tr(
                "{meaning}: {value}\nrank {rank} of {count}",
                meaning=meaning,
                value=precise(values[head]),
                rank=ranks[head],
                count=len(ranks),
            )
            score = tr("Not scored yet") if np.isnan(values[head]) else score
            return tr("Head {head}\n{detail}", head=head_name(head), detail=score)

        none = tr("not scored yet") if np.isnan(values).any() else tr("none stands out")
        self.legend.show_scale(scale, ", ".join(map(head_name, best[:3])) or none)
        return Tiles(values, scale, lambda value: captions.get(float(value), ""), describe)

    def _kinds(self, frame: Frame, values: Array) -> Tiles:
        kinds = list(Kind)
        wiring = frame.opened.about.wiring
        known = {head: (rule.kind, str(rule)) for head, rule in frame.rules.items()}
        known |= {head: (wired.kind, wired.does) for head, wired in wiring.items()}
        for head, (kind, _) in known.items():
            values[head] = kinds.index(kind)

        def describe(head: Head) -> str:
            rule = known[head][1] if head in known else tr("Not fitted yet")
            return tr("Head {head}\n{detail}", head=head_name(head), detail=rule)

        self.legend.show_kinds([sentences(KIND_LETTERS[kind], translated(kind)) for kind in kinds])
        return Tiles(values, None, lambda number: KIND_LETTERS[kinds[int(number)]], describe)


def _why_blank(frame: Frame, arrays: WallArrays) -> str:
    if frame.matters and arrays.show is Show.MATTERS:
        return frame.matters.why_none
    if arrays.show is Show.CHANGE_IN_SET:
        if not (frame.other and frame.b):
            return tr("This needs a second model, and A − B.")
        return tr("Comparing…") if frame.state.pairs else tr("Bring some texts with Pairs.")
    if arrays.show is Show.CHANGE:
        return tr("A and B have no tokens to compare.")
    return (
        tr("B has no such token.")
        if arrays.link
        else tr("Right-click a token to mark the other end.")
    )
