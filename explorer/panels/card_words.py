"""What the card says of a head: one sentence, a verdict on it, and the figures behind them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from headscope.explorer.panels.kinds import favourites
from headscope.language import Message, sentences, tr
from headscope.models.analysis.one_head.taste import Taste, Verdict
from headscope.models.masks import MaskValue, Mode
from headscope.models.rules.kinds import CLEAR_COPYING, MOSTLY, Trait
from headscope.widgets.base.scales import Array, signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.models.rules.rule import Overlap, Rule

GOOD = 0.8  # overlap
ON_YOUR_TEXT = Message("Measured on your text.")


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
    first = tr("the start token") if has_start else tr("the first token")
    resting = float(on_first[1:].mean()) if len(on_first) > 1 else 0.0
    if rule.finding:
        return Description(rule.finding, tr("The training's own test showed this."))
    if any(x is not Mode.MEAN for x in links.values()):
        usual = tr("No simple rule describes it.") if rule.says_nothing else str(rule)
        return Description(usual, tr("That is without the weights that you hold."))
    if resting >= MOSTLY and may_rest:
        sentence = tr(
            "It is resting here: it gives {first} {resting:.0%} of its attention.",
            first=first,
            resting=resting,
        )
        return Description(sentence, ON_YOUR_TEXT)
    if rule.says_nothing:
        return Description(tr("No simple rule describes it in every text."), "")
    if own and own.is_poor and not rule.fit.is_poor:
        return Description(tr("Its usual rule does not describe it in this text."), "")
    sentence = str(rule)
    if resting >= MOSTLY:
        sentence = tr("Mostly rests on {first}. Otherwise it {does}.", first=first, does=rule.does)
    elif own and rule.fit.resting >= MOSTLY:
        sentence = tr("When it is not resting, it {does}.", does=rule.does)
    if rule.fit.is_poor:
        return Description(sentence, tr("Only a rough description: it does more than this."))
    is_good = min(rule.overlap, own.whole if own else 1) >= GOOD
    verdict = (
        tr("This describes the head well.") if is_good else tr("This describes the head in part.")
    )
    return Description(sentence, verdict)


def _without_rule(frame: Frame, focus: Focus, why: str) -> Description:
    """Says which kind of word the head takes here and what it writes, if either is measured."""
    taste = focus.view.looks_for if isinstance(focus.view, TriesWords) else None
    found = []
    if taste and taste.verdict is Verdict.KINDS and not taste.is_broad:
        found.append(tr("It looks for {kinds} here.", kinds=favourites(taste)))
    if (logits := _copying(frame)) is not None and round(abs(logits), 1) >= CLEAR_COPYING:
        found.append(
            tr("It makes the token that it looks at more likely to come next.")
            if logits > 0
            else tr("It makes the token that it looks at less likely to come next.")
        )
    if not found:
        return Description(why, tr("Click a word to see what it looks for there."))
    return Description(sentences(*found), why)


def figures(frame: Frame, own: Overlap | None, rule: Rule) -> list[str]:
    """Returns a line each on the rule's fit, its fit on the text on show, and copying."""
    lines = [
        tr(
            "Overlap with its rule: {overlap:.0%}, and {awake:.0%} when not resting "
            "({baseline:.0%} "
            "with no rule).",
            overlap=rule.overlap,
            awake=rule.fit.awake,
            baseline=rule.baseline.awake,
        ),
        tr("On your text: {whole:.0%}, and {awake:.0%}.", whole=own.whole, awake=own.awake)
        if own
        else "",
    ]
    if (logits := _copying(frame)) is not None:
        lines.append(
            tr("It adds {logits} logits to the token that it looks at.", logits=signed(logits, 1))
        )
    return list(filter(None, lines))


def _copying(frame: Frame) -> float | None:
    copying = frame.traits.get(Trait.COPYING)
    return None if copying is None else float(copying[frame.state.head])
