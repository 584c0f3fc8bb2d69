"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.question import chance_sentence, lead_sentence
from headscope.explorer.panels.study import SPREAD, progress_sentence
from headscope.explorer.panels.words import adding_up, bare, looks_at, quoted
from headscope.explorer.views.circuit.choices import MOST, CircuitChoices
from headscope.language import Message, capitalised, sentences, tr
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.heads import CircuitLink, Node, Port, part_name
from headscope.widgets.base.scales import Scale, precise, signed
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.circuit_layout import Box, CircuitData, Wire

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult
    from headscope.explorer.views.circuit.compute import CircuitResult
    from headscope.models.analysis.circuits.outline import Member, Outline

SLIGHT = 0.05  # logits; a share of a difference this small would be noise
POOR = 0.4  # further than this from 100%, the heads kept are a poor account
WIRES_PER_HEAD = 1.5
MEANING = Message("circuit effect")
PORT_NAMES = {
    Port.QUERY: Message("query"),
    Port.KEY: Message("key"),
    Port.VALUE: Message("value"),
    Port.MLP: "MLP",
}
INKS: dict[Port, Role] = {
    Port.QUERY: "query",
    Port.KEY: "key",
    Port.VALUE: "value",
    Port.MLP: "text",
    Port.ANSWER: "muted",
}


def kept_count(frame: Frame) -> int:
    return min(frame.state.of(CircuitChoices).kept, MOST)


def kept_outline(frame: Frame, found: CircuitResult) -> Outline | None:
    return found.outline.among(kept_count(frame)) if found.outline else None


def node_name(frame: Frame, node: Node) -> str:
    return tr(
        "{part} at {word}",
        part=part_name(node[:2], frame.opened.config.n_heads),
        word=quoted(frame.a.labels[node[2]]),
    )


def has_mlps(frame: Frame) -> bool:
    return frame.state.of(CircuitChoices).has_mlps(frame.opened.config)


def caveat(frame: Frame) -> str:
    undrawn = "" if has_mlps(frame) else tr("MLPs always run, and are not drawn.")
    return sentences(undrawn, tr("Effects are estimates; the percentage is measured."))


def shares(found: CircuitResult) -> dict[int, float]:
    """Returns the faithfulness for each number of nodes kept."""
    whole = found.asked.lead
    metrics = found.metrics if abs(whole - found.metrics.get(0, whole)) >= SLIGHT else {}
    return {count: faithfulness(kept, metrics[0], whole) for count, kept in metrics.items()}


def said(frame: Frame, found: CircuitResult) -> Statement:
    detail = chance_sentence(frame, found.asked)
    outline = kept_outline(frame, found)
    count = len(outline.members) if outline else -1
    if count not in found.metrics:
        return _unfinished(frame, found.seconds, detail, checking=outline is not None)
    none = found.metrics[0]
    kept = found.metrics[count]
    leads = lead_sentence(found.asked)
    if has_mlps(frame):
        real = tr(
            "In a real run of A with every other part taken from B, by {kept}.", kept=signed(kept)
        )
        counted = tr(
            "The share counts from {none}, the lead with all parts from B.", none=signed(none)
        )
    else:
        real = tr(
            "In a real run of A with every other head taken from B, by {kept}.", kept=signed(kept)
        )
        counted = tr(
            "The share counts from {none}, the lead with all heads from B.", none=signed(none)
        )
    is_other = abs(none - (found.asked.other_lead or 0)) >= SLIGHT
    leads = sentences(leads, real, counted if is_other else "")
    who = _who(frame, [member.node for member in outline.members] if outline else [])
    return Statement(_verdict(who, none, kept, found.asked.lead), detail, leads)


def study_said(frame: Frame, study: StudyResult) -> Statement:
    detail = progress_sentence(study)
    if not study.usable:
        return Statement(tr("No pair can be used."), detail)
    if study.kept is None:
        return _unfinished(frame, study.seconds, detail, checking=study.done == study.usable)
    (none, kept) = study.kept
    count = min(kept_count(frame), len(study.ranked))
    lead = float(np.nanmean(study.metrics[:, 0]))
    mean = tr(
        "In real runs of {done} pairs, the mean lead is {lead} logits.",
        done=study.done,
        lead=signed(lead),
    )
    taken = (
        tr(
            "It is {kept} with every other part taken from B, and {none} with all from B.",
            kept=signed(kept),
            none=signed(none),
        )
        if has_mlps(frame)
        else tr(
            "It is {kept} with every other head taken from B, and {none} with all from B.",
            kept=signed(kept),
            none=signed(none),
        )
    )
    verdict = _verdict(_who(frame, study.ranked[:count]), none, kept, lead)
    return Statement(verdict, detail, sentences(mean, taken, SPREAD))


def look_sentence(frame: Frame, member: Member, patched: Mapping[Node, float]) -> str:
    """Says where a head looks, or for an MLP what a real patch gives beside the estimate."""
    if member.look is None:
        real = patched.get(member.node)
        return (
            ""
            if real is None
            else tr("Measured by taking it alone from B, it is {real}.", real=signed(real))
        )
    key, in_a, in_b = member.look
    token = quoted(frame.a.labels[key])
    return tr(
        "It gives {token} {in_a:.0%} in A, and that place {in_b:.0%} in B.",
        token=token,
        in_a=in_a,
        in_b=in_b,
    )


def outlet_sentence(member: Member) -> str:
    answer, _, mlps = member.outlets
    directly, by_mlps, by_heads = adding_up(member.effect, answer, sum(mlps))
    text = tr(
        "Of its {effect}, the answer takes {directly} directly, later heads {by_heads} and MLPs "
        "{by_mlps}.",
        effect=signed(member.effect),
        directly=directly,
        by_heads=by_heads,
        by_mlps=by_mlps,
    )
    layer = int(np.abs(mlps).argmax())
    return (
        tr("{text} MLP {layer} takes the most.", text=text, layer=layer)
        if _through_mlps(member)
        else text
    )


def circuit_data(frame: Frame, found: CircuitResult, outline: Outline) -> CircuitData:
    asked = found.asked
    number = {member.node: n for n, member in enumerate(outline.members)}
    answer = [
        bare(asked.target_label),
        *([tr("not"), bare(asked.rival_label)] * bool(asked.rival)),
    ]
    return CircuitData(
        labels=frame.a.labels[: asked.position + 1],
        differing=frozenset(frame.pairing.differing if frame.pairing else ()),
        boxes=[_box(frame, member, found.patched) for member in outline.members],
        wires=[
            Wire(number[sender], number[receiver] if receiver else None, INKS[port], effect)
            for sender, receiver, port, effect in _drawn(outline, has_mlps(frame))
        ],
        scale=Scale.fitting(np.array([member.effect for member in outline.members], np.float32)),
        answer=answer,
        has_mlps=has_mlps(frame),
    )


def _unfinished(frame: Frame, seconds: float, detail: str, *, checking: bool) -> Statement:
    if Task.VIEW not in frame.stopped:
        return Statement(
            tr("Checking by a real run…") if checking else tr("Finding the circuit…"), detail
        )
    if checking:
        return Statement(tr("These heads are not checked yet."), detail)
    return Statement(
        tr("The circuit waits to be started."),
        sentences(detail, tr("It takes about {duration}.", duration=duration(seconds))),
    )


def _who(frame: Frame, kept: Sequence[tuple[int, ...]]) -> Message:
    """Returns the sentence that says how much of the difference the kept parts make."""
    mlps = sum(each[1] == frame.opened.config.n_heads for each in kept)
    count = len(kept)
    if count == 1 and mlps:
        return Message("This MLP makes {share} of the difference between A and B.")
    if count == 1:
        return Message("This head makes {share} of the difference between A and B.")
    parts = tr("heads and MLPs") if 0 < mlps < count else tr("MLPs") if mlps else tr("heads")
    if len({each[:2] for each in kept}) < count:
        return Message(
            "{parts} in these {count} places make {share} of the difference between A and B.",
            parts=capitalised(parts),
            count=count,
        )
    return Message(
        "These {count} {parts} make {share} of the difference between A and B.",
        parts=parts,
        count=count,
    )


def _verdict(who: Message, none: float, kept: float, whole: float) -> str:
    if abs(whole - none) < SLIGHT:
        return tr("The heads make almost no difference to this answer. Change B, or the answer.")
    share = faithfulness(kept, none, whole)
    made = f"{share:z.0%}".replace("-", "−")
    text = who.filled(share=made)
    return tr("{text} So they explain it poorly.", text=text) if abs(share - 1) > POOR else text


def _through_mlps(member: Member) -> bool:
    answer, heads, mlps = member.outlets
    return abs(sum(mlps)) > max(abs(answer), abs(heads))


def _box(frame: Frame, member: Member, patched: Mapping[Node, float]) -> Box:
    (layer, head, token) = member.node
    look = member.look
    name = node_name(frame, member.node)
    name = tr("Head {name}", name=name) if look else name
    return Box(
        layer=layer,
        token=token,
        name=part_name((layer, head), frame.opened.config.n_heads),
        looks=looks_at(frame.a, look.key) if look else "",
        effect=member.effect,
        tip=tr(
            "{name}\nestimated effect {effect}\n{looks}\n{feeds}",
            name=name,
            effect=precise(member.effect),
            looks=look_sentence(frame, member, patched),
            feeds=outlet_sentence(member),
        ),
        through_mlps=_through_mlps(member) and not has_mlps(frame),
        badge=badges(frame.masks, frame.opened.config.n_heads).get((layer, head), ""),
    )


def _drawn(outline: Outline, mlps: bool) -> list[CircuitLink]:
    """Returns the strongest links, and each node's best onward unless undrawn MLPs carry more."""
    drawn = set(outline.links[: round(WIRES_PER_HEAD * len(outline.members))])
    for member in outline.members:
        onward = (link for link in outline.links if link.sender == member.node)
        drawn.update([] if _through_mlps(member) and not mlps else islice(onward, 1))
    return [link for link in outline.links if link in drawn]
