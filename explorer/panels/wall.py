"""The wall, which has a thumbnail or a tile for every head, with a row for each layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.document.state import Show, WallChoices
from headscope.explorer.panels.base import Landmark, StoreObserver
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.words import estimate_name, quoted
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.heads import Head, head_name
from headscope.models.rules.kinds import Kind, Trait
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Array, Scale, format_precise, format_short
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.wall import Thumbnails, Tiles, Wall
from headscope.widgets.controls.buttons import Choice
from headscope.widgets.controls.labels import ElidedLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.wall import WallArrays
    from headscope.explorer.document.state import State

SHOW_OPTIONS = (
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
TRAIT_NAMES = {
    Trait.PREVIOUS: Message("weight on the previous token"),
    Trait.SAME: Message("weight on the earlier copy"),
    Trait.INDUCTION: Message("weight on the token after the copy"),
    Trait.COPYING: Message("logits for the token looked at"),
    Trait.RESTING: Message("weight on the start token"),
}
HINT = Message("A row is a layer. Click a head.")
MAX_RANKED_HEADS = 9  # only so many heads show their rank
MIN_RANKED_SCORE = 0.1  # a head with a lower score shows no rank
MIN_RANKED_CHANGE = 1e-4  # a smaller change between two models is only rounding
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
        n_heads = frame.model_info.config.n_heads
        replaced_heads = frame.rule_order[: frame.state.rule_heads]
        letters = dict.fromkeys(replaced_heads, "R")
        for (layer, index), letter in badges(store.masks.placed().masks, n_heads).items():
            if index < n_heads:  # the wall has no column for the MLPs
                letters[layer, index] = letter
    wall.show_marks(store.shown.head, letters, store.hovered_head)


class WallView(StoreObserver):
    """The wall of heads, with its legend and its menu of what to show."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.choice = Choice(tr("Show"), tr("What to show of each head"), SHOW_OPTIONS)
        self.wall = Wall(tr("All heads"))
        self.legend = Legend()
        self.heading = ElidedLabel(tr("All heads"), "title")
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
        heading = tr("All heads")
        model_info = self.store.model_info
        if model_info and show is Show.PATTERN:  # the menu's short caption leaves space for a count
            count = model_info.config.n_layers * model_info.config.n_heads
            heading = tr("The one head") if count == 1 else tr("All {count} heads", count=count)
        self.heading.setText(heading)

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
        config = frame.model_info.config
        no_values = np.full((config.n_layers, config.n_heads), np.nan, np.float32)
        content: Thumbnails | Tiles
        if arrays.show is Show.KIND:
            content = self._kind_tiles(frame, no_values)
        elif trait := frame.state.wall.trait:
            scores = frame.traits.get(trait, no_values)
            scale = Scale.fitting(np.nan_to_num(scores)) if trait is Trait.COPYING else Scale()
            content = self._rank_tiles(scores, scale, TRAIT_NAMES[trait], MIN_RANKED_SCORE)
        elif arrays.values is None:
            content = Tiles(
                no_values, Scale(), str, lambda head: tr("Head {head}", head=head_name(head))
            )
            self.legend.show_scale(None, _no_values_reason(frame, arrays))
        elif arrays.show in (Show.PATTERN, Show.MATTERS):
            content = self._thumbnails(frame, arrays, arrays.values)
        elif arrays.link:
            query, key = arrays.link
            scale = Scale.fitting(np.nan_to_num(arrays.values)) if frame.subtracts else Scale()
            value_name = f"{quoted(labels[query])} → {quoted(labels[key])}"
            if frame.subtracts:
                value_name = tr("{meaning}, A less B", meaning=value_name)
            content = self._value_tiles(arrays.values, scale, value_name)
        elif frame.other and (frame.subtracts or arrays.show is Show.CHANGE_IN_SET):
            scale = Scale.fitting(np.nan_to_num(arrays.values), signed=False)
            value_name = tr("attention that differs between the models")
            content = self._rank_tiles(arrays.values, scale, value_name, MIN_RANKED_CHANGE)
        else:
            scale = Scale.fitting(np.nan_to_num(arrays.values), signed=False)
            if frame.subtracts:
                value_name = tr("A and B differ")
            elif frame.masks:
                value_name = tr("attention moved")
            else:
                value_name = tr("no masks yet")
            content = self._value_tiles(arrays.values, scale, value_name)
        self.wall.show_content(content, config.heads_per_kv)

    def _thumbnails(self, frame: Frame, arrays: WallArrays, values: Array) -> Thumbnails:
        """Returns a small grid for each head, and sets the legend to match."""
        labels = frame.tokens.labels
        visibility = arrays.visibility
        keys = arrays.keys
        assert visibility is not None and keys
        queries = keys.span
        if arrays.show is Show.MATTERS:
            value_name = estimate_name(frame)
        elif frame.subtracts:
            value_name = tr("weight, A less B")
        else:
            value_name = tr("weight")

        def describe(head: Head, query: int, column: int) -> str:
            positions = keys.columns[column]  # a column may stand for several keys
            if len(positions) == 1:
                key_name = labels[positions[0]]
            else:
                key_name = tr(
                    "the strongest of tokens {first}–{last}", first=positions[0], last=positions[-1]
                )
            number = join_sentences(value_name, format_precise(values[*head, query, column]))
            return tr(
                "Head {head}\n{query} → {key}: {number}",
                head=head_name(head),
                query=labels[queries[query]],
                key=key_name,
                number=number,
            )

        n_text_tokens = len(labels) - 1 if frame.tokens.has_start else len(labels)
        omits_queries = len(queries) < n_text_tokens
        note = value_name
        if omits_queries:
            note = tr("queries {first}–{last}", first=queries[0], last=queries[-1])
        if frame.link_effects and arrays.show is Show.MATTERS:
            scale = Scale(frame.link_effects.limit, signed=True)
            self.legend.show_scale(scale, tr("estimates; pink helps"))
            return Thumbnails(values, visibility, describe, frame.n_layers_done, scale)
        if frame.subtracts:
            scale = Scale.fitting(values)
            self.legend.show_scale(scale, note)
            return Thumbnails(values, visibility, describe, frame.n_layers_done, scale)
        if arrays.peaks is None:
            if omits_queries:
                self.legend.show_scale(Scale(), note)
            else:
                self.legend.show_scale(None, HINT)
            return Thumbnails(values, visibility, describe, frame.n_layers_done)
        self.legend.show_scale(Scale(), note, ends=("0", tr("own peak")))
        return Thumbnails(
            values / arrays.peaks[..., None, None], visibility, describe, frame.n_layers_done
        )

    def _value_tiles(self, values: Array, scale: Scale, value_name: str) -> Tiles:
        """Returns a tile with each head's value, and sets the legend to match."""

        def describe(head: Head) -> str:
            return tr(
                "Head {head}\n{meaning}: {value}",
                head=head_name(head),
                meaning=value_name,
                value=format_precise(values[head]),
            )

        self.legend.show_scale(scale, value_name)
        return Tiles(values, scale, caption=_tile_caption, describe=describe)

    def _rank_tiles(self, values: Array, scale: Scale, value_name: str, min_value: float) -> Tiles:
        """Returns tiles on which the top heads show their rank, and sets the legend to match."""
        n_heads = values.shape[1]
        flat_order = np.argsort(-values, axis=None, kind="stable").tolist()
        ranked_heads = [divmod(flat_index, n_heads) for flat_index in flat_order]
        ranks = {head: rank for rank, head in enumerate(ranked_heads, 1)}
        top_heads = [head for head in ranked_heads[:MAX_RANKED_HEADS] if values[head] >= min_value]
        # In reverse, so that heads with equal values all show the best of their ranks.
        captions = {float(values[head]): str(ranks[head]) for head in reversed(top_heads)}

        def describe(head: Head) -> str:
            if np.isnan(values[head]):
                detail = tr("Not scored yet")
            else:
                detail = tr(
                    "{meaning}: {value}\nrank {rank} of {count}",
                    meaning=value_name,
                    value=format_precise(values[head]),
                    rank=ranks[head],
                    count=len(ranks),
                )
            return tr("Head {head}\n{detail}", head=head_name(head), detail=detail)

        if top_heads:
            note = ", ".join(head_name(head) for head in top_heads[:3])
        elif np.isnan(values).any():
            note = tr("not scored yet")
        else:
            note = tr("none stands out")
        self.legend.show_scale(scale, note)
        return Tiles(values, scale, lambda value: captions.get(float(value), ""), describe)

    def _kind_tiles(self, frame: Frame, values: Array) -> Tiles:
        """Returns a tile with each head's kind, and sets the legend to match.

        `values` comes filled with NaN, and gets the index of each kind that is known.
        """
        kinds = list(Kind)
        descriptions = {}
        for head, rule in frame.rules.items():
            values[head] = kinds.index(rule.kind)
            descriptions[head] = str(rule)
        for head, wiring in frame.model_info.metadata.wiring.items():
            values[head] = kinds.index(wiring.kind)
            descriptions[head] = wiring.does

        def describe(head: Head) -> str:
            detail = descriptions.get(head, tr("Not fitted yet"))
            return tr("Head {head}\n{detail}", head=head_name(head), detail=detail)

        self.legend.show_kinds(
            [join_sentences(KIND_LETTERS[kind], translated(kind)) for kind in kinds]
        )
        return Tiles(values, None, lambda index: KIND_LETTERS[kinds[int(index)]], describe)


def _tile_caption(value: float) -> str:
    """Formats a value to fit a tile, as in “.25” or “1”. One that is nearly 0 is left out."""
    if abs(value) >= 0.01:
        return format_short(value).replace("0.", ".").removesuffix(".00")
    return ""


def _no_values_reason(frame: Frame, arrays: WallArrays) -> str:
    if frame.link_effects and arrays.show is Show.MATTERS:
        return frame.link_effects.why_none
    if arrays.show is Show.CHANGE_IN_SET:
        if not (frame.other and frame.b):
            return tr("This needs a second model, and A − B.")
        return tr("Comparing…") if frame.state.pairs else tr("Bring some texts with Pairs.")
    if arrays.show is Show.CHANGE:
        return tr("A and B have no tokens to compare.")
    if arrays.link:
        return tr("B has no such token.")
    return tr("Right-click a token to mark the other end.")
