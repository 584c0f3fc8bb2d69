"""What the card says of a head: one sentence, a verdict on it, and the statistics behind them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from headscope.language import tr
from headscope.models.heads import Head
from headscope.models.masks import Masks, MaskValue, Mode
from headscope.models.rules.verdicts import CLEAR_COPYING, MOSTLY, Trait
from headscope.widgets.base.scales import Array, format_signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.rules.rule import Overlap, Rule

GOOD_OVERLAP = 0.8  # a rule with at least this overlap describes its head well


class Description(NamedTuple):
    """A sentence on a head, and how far to trust it."""

    sentence: str
    caveat: str = ""  # it goes with the sentence
    verdict: str = ""  # on a rule that needs no caveat


def describe(
    frame: Frame, head: Head, rule: Rule, text_fit: Overlap | None, resting: Array, masks: Masks
) -> Description:
    """Describes a head in one text. A rule that does not hold there is not stated."""
    description = describe_by_rule(rule, text_fit, resting, masks.links_of(head))
    if description.caveat or description.verdict:
        return description
    return _describe_without_rule(_copying_score(frame, head), description.sentence)


def describe_by_rule(
    rule: Rule,
    text_fit: Overlap | None,
    resting: Array,
    links: Mapping[tuple[int, int], MaskValue],
) -> Description:
    """Describes a head from its rule, and from that rule's fit on one text.

    `resting` has each query's weight on the attention sinks.
    If the rule is of no use in that text, the sentence says so, and it stands alone.
    """
    resting_share = float(resting[1:].mean()) if len(resting) > 1 else 0.0
    if rule.finding:
        return Description(rule.finding, tr("The training's own test showed this."))
    if any(value is not Mode.MEAN for value in links.values()):
        sentence = tr("No simple rule describes it.") if rule.says_nothing else str(rule)
        return Description(sentence, tr("That is without the weights that you hold."))
    fails_here = text_fit and text_fit.is_poor and not rule.fit.is_poor
    if rule.says_nothing or fails_here:
        if resting_share >= MOSTLY:
            sentence = tr(
                "Over this whole text, it rests {share:.0%} of the time.", share=resting_share
            )
        elif rule.says_nothing:
            sentence = tr("No simple rule describes it in every text.")
        else:
            sentence = tr("Its usual rule does not describe it in this text.")
        return Description(sentence)
    if resting_share >= MOSTLY:
        sentence = tr("Mostly rests in this text. Otherwise it {does}.", does=rule.does)
    elif rule.fit.sink_share >= MOSTLY:
        sentence = tr("When it is not resting, it {does}.", does=rule.does)
    else:  # a link's table, beside it, may well find other words
        sentence = tr("Over many texts, it {does}.", does=rule.does)
    if rule.fit.is_poor:
        return Description(sentence, tr("Only a rough description."))
    text_overlap = text_fit.whole if text_fit else 1
    if min(rule.overlap, text_overlap) >= GOOD_OVERLAP:
        return Description(sentence, verdict=tr("This describes the head well."))
    return Description(sentence, verdict=tr("This describes the head in part."))


def _describe_without_rule(copying: float | None, reason: str) -> Description:
    """Says whether the head copies, if that is clear. `reason` says why its rule is of no use."""
    if copying is None or round(abs(copying), 1) < CLEAR_COPYING:
        return Description(reason)
    if copying > 0:
        sentence = tr("On average, it makes the token that it looks at likelier.")
    else:
        sentence = tr("On average, it makes the token that it looks at less likely.")
    return Description(sentence, reason)


def statistics_sentences(frame: Frame, text_fit: Overlap | None, rule: Rule) -> list[str]:
    """Returns a sentence each on the rule's fit, its fit on the shown text, and copying."""
    lines = [
        tr(
            "Overlap with its rule: {overlap:.0%}, and {awake:.0%} without the first token "
            "({baseline:.0%} with no rule).",
            overlap=rule.overlap,
            awake=rule.fit.off_sink,
            baseline=rule.baseline.off_sink,
        )
    ]
    if text_fit:
        lines.append(
            tr(
                "On your text: {whole:.0%}, and {awake:.0%}.",
                whole=text_fit.whole,
                awake=text_fit.off_sink,
            )
        )
    copying = _copying_score(frame, frame.state.head)
    if copying is not None:
        lines.append(
            tr(
                "It adds {logits} logits to the token that it looks at.",
                logits=format_signed(copying, 1),
            )
        )
    return lines


def _copying_score(frame: Frame, head: Head) -> float | None:
    """Returns the logits that a head adds to the token it attends to, if measured."""
    copying = frame.traits.get(Trait.COPYING)
    return None if copying is None else float(copying[head])
