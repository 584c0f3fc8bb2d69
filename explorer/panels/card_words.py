"""What the card says of a head: one sentence, a verdict on it, and the figures behind them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from headscope.explorer.panels.kinds import favourites
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.models.masks import MaskValue, Mode
from headscope.models.rules.kinds import CLEAR_COPYING, MOSTLY, Trait
from headscope.widgets.base.scales import Array, signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.rules.rule import Overlap, Rule

GOOD = 0.8  # overlap
ON_YOUR_TEXT = "Measured on your text."


@runtime_checkable
class TriesWords(Protocol):
    """The result of a view that measures which words the chosen token looks for."""

    @property
    def looks_for(self) -> Taste | None: ...


class Description(NamedTuple):
    """A sentence on a head, and how far to trust it."""

    sentence: str
    verdict: str


def describe(frame: Frame, focus: Focus, rule: Rule) -> Description:
    """Says what the head does. A rule that does not hold in the text on show is not stated."""
    on_first = focus.head.attention[:, 0]
    may_rest = focus.position == 0 or on_first[focus.position] >= 0.5
    links = frame.masks.links_of(frame.state.head)
    said = by_rule(rule, focus.fit, on_first, links, frame.tokens.has_start, may_rest=may_rest)
    return said if said.verdict else _without_rule(frame, focus, said.sentence)


def by_rule(
    rule: Rule,
    own: Overlap | None,
    on_first: Array,
    links: Mapping[tuple[int, int], MaskValue],
    has_start: bool,
    *,
    may_rest: bool = True,
) -> Description:
    """Describes a head from its rule, that rule's fit on a text, and the first token's weights.

    If the rule is of no use there, the sentence says so, and there is no verdict.
    """
    first = "the start token" if has_start else "the first token"
    resting = float(on_first[1:].mean()) if len(on_first) > 1 else 0.0
    if rule.finding:
        return Description(rule.finding, "The training's own test showed this.")
    if any(x is not Mode.MEAN for x in links.values()):
        usual = "No simple rule describes it." if rule.says_nothing else str(rule)
        return Description(usual, "That is without the weights that you hold.")
    if resting >= MOSTLY and may_rest:
        sentence = f"It is resting here: it gives {first} {resting:.0%} of its attention."
        return Description(sentence, ON_YOUR_TEXT)
    if rule.says_nothing:
        return Description("No simple rule describes it in every text.", "")
    if own and own.is_poor and not rule.fit.is_poor:
        return Description("Its usual rule does not describe it in this text.", "")
    sentence = str(rule)
    if resting >= MOSTLY:
        sentence = f"Mostly rests on {first}. Otherwise it {rule.does}."
    elif own and rule.fit.resting >= MOSTLY:
        sentence = f"When it is not resting, it {rule.does}."
    if rule.fit.is_poor:
        return Description(sentence, "Only a rough description: it does more than this.")
    is_good = min(rule.overlap, own.whole if own else 1) >= GOOD
    return Description(sentence, f"This describes the head {'well' if is_good else 'in part'}.")


def _without_rule(frame: Frame, focus: Focus, why: str) -> Description:
    """Says which kind of word the head takes here and what it writes, if either is measured."""
    taste, parts = focus.view.looks_for if isinstance(focus.view, TriesWords) else None, []
    if taste and taste.verdict is Verdict.KINDS and not taste.is_broad:
        parts.append(f"looks for {favourites(taste)} here")
    if (logits := _copying(frame)) is not None and round(abs(logits), 1) >= CLEAR_COPYING:
        change = "more" if logits > 0 else "less"
        parts.append(f"makes the token that it looks at {change} likely to come next")
    if not parts:
        return Description(why, "Click a word to see what it looks for there.")
    return Description(f"It {', and '.join(parts)}.", why)


def figures(frame: Frame, own: Overlap | None, rule: Rule) -> list[str]:
    """Returns a line each on the rule's fit, its fit on the text on show, and copying."""
    lines = [
        f"Overlap with its rule: {rule.overlap:.0%}, and {rule.fit.awake:.0%} when not resting "
        f"({rule.baseline.awake:.0%} with no rule).",
        f"On your text: {own.whole:.0%}, and {own.awake:.0%}." if own else "",
    ]
    if (logits := _copying(frame)) is not None:
        lines.append(f"It adds {signed(logits, 1)} logits to the token that it looks at.")
    return list(filter(None, lines))


def _copying(frame: Frame) -> float | None:
    copying = frame.traits.get(Trait.COPYING)
    return None if copying is None else float(copying[frame.state.head])
