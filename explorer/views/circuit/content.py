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
MEANING = "circuit effect"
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
    return f"{part_name(node[:2], frame.opened.config.heads)} at {quoted(frame.a.labels[node[2]])}"


def has_mlps(frame: Frame) -> bool:
    return frame.state.of(CircuitChoices).has_mlps(frame.opened.config)


def caveat(frame: Frame) -> str:
    undrawn = "MLPs always run, and are not drawn. " * (not has_mlps(frame))
    return f"{undrawn}Effects are estimates; the percentage is measured."


def shares(found: CircuitResult) -> dict[int, float]:
    """Returns the faithfulness for each number of nodes kept."""
    whole = found.asked.lead
    metrics = found.metrics if abs(whole - found.metrics.get(0, whole)) >= SLIGHT else {}
    return {count: faithfulness(kept, metrics[0], whole) for count, kept in metrics.items()}


def said(frame: Frame, found: CircuitResult) -> Statement:
    detail, outline = chance_sentence(frame, found.asked), kept_outline(frame, found)
    count = len(outline.members) if outline else -1
    if count not in found.metrics:
        return _unfinished(frame, found.seconds, detail, checking=outline is not None)
    none, kept = found.metrics[0], found.metrics[count]
    leads = lead_sentence(found.asked)
    one, all_ = ("part", "parts") if has_mlps(frame) else ("head", "heads")
    leads += f" In a real run of A with every other {one} taken from B, by {signed(kept)}."
    if abs(none - (found.asked.other_lead or 0)) >= SLIGHT:
        leads += f" The share counts from {signed(none)}, the lead with all {all_} from B."
    who = _who(frame, [member.node for member in outline.members] if outline else [])
    return Statement(_verdict(who, none, kept, found.asked.lead), detail, leads)


def study_said(frame: Frame, study: StudyResult) -> Statement:
    detail = progress_sentence(study)
    if not study.usable:
        return Statement("No pair can be used.", detail)
    if study.kept is None:
        return _unfinished(frame, study.seconds, detail, checking=study.done == study.usable)
    (none, kept), count = study.kept, min(kept_count(frame), len(study.ranked))
    lead = float(np.nanmean(study.metrics[:, 0]))
    return Statement(
        _verdict(_who(frame, study.ranked[:count]), none, kept, lead),
        detail,
        f"In real runs of {study.done} pairs, the mean lead is {signed(lead)} logits. It is "
        f"{signed(kept)} with every other {'part' if has_mlps(frame) else 'head'} taken from B, "
        f"and {signed(none)} with all from B. {SPREAD}",
    )


def look_sentence(frame: Frame, member: Member, patched: Mapping[Node, float]) -> str:
    """Says where a head looks, or for an MLP what a real patch gives beside the estimate."""
    if member.look is None:
        real = patched.get(member.node)
        return "" if real is None else f"Measured by taking it alone from B, it is {signed(real)}."
    key, in_a, in_b = member.look
    token = quoted(frame.a.labels[key])
    return f"It gives {token} {in_a:.0%} in A, and that place {in_b:.0%} in B."


def outlet_sentence(member: Member) -> str:
    answer, _, mlps = member.outlets
    directly, by_mlps, by_heads = adding_up(member.effect, answer, sum(mlps))
    text = (
        f"Of its {signed(member.effect)}, the answer takes {directly} directly, later heads "
        f"{by_heads} and MLPs {by_mlps}."
    )
    layer = int(np.abs(mlps).argmax())
    return f"{text} MLP {layer} takes the most." if _through_mlps(member) else text


def circuit_data(frame: Frame, found: CircuitResult, outline: Outline) -> CircuitData:
    asked, number = found.asked, {member.node: n for n, member in enumerate(outline.members)}
    answer = [
        bare(asked.target_label),
        *(["not", bare(asked.rival_label)] * bool(asked.rival)),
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
        return Statement("Checking by a real run…" if checking else "Finding the circuit…", detail)
    if checking:
        return Statement("These heads are not checked yet.", detail)
    return Statement(
        "The circuit waits to be started.", f"{detail} It takes about {duration(seconds)}.".strip()
    )


def _who(frame: Frame, kept: Sequence[tuple[int, ...]]) -> str:
    """Returns the subject and the verb of the headline, for the kept heads or nodes."""
    mlps = sum(each[1] == frame.opened.config.heads for each in kept)
    what = "heads and MLPs" if 0 < mlps < len(kept) else "MLPs" if mlps else "heads"
    if len(kept) == 1:
        return f"This {what[:-1]} makes"
    if len({each[:2] for each in kept}) < len(kept):
        return f"{what[0].upper()}{what[1:]} in these {len(kept)} places make"
    return f"These {len(kept)} {what} make"


def _verdict(who: str, none: float, kept: float, whole: float) -> str:
    if abs(whole - none) < SLIGHT:
        return "The heads make almost no difference to this answer. Change B, or the answer."
    share = faithfulness(kept, none, whole)
    made = f"{share:z.0%}".replace("-", "−")
    text = f"{who} {made} of the difference between A and B."
    return f"{text} So they explain it poorly." if abs(share - 1) > POOR else text


def _through_mlps(member: Member) -> bool:
    answer, heads, mlps = member.outlets
    return abs(sum(mlps)) > max(abs(answer), abs(heads))


def _box(frame: Frame, member: Member, patched: Mapping[Node, float]) -> Box:
    (layer, head, token), look = member.node, member.look
    name = "Head " * bool(look) + node_name(frame, member.node)
    return Box(
        layer=layer,
        token=token,
        name=part_name((layer, head), frame.opened.config.heads),
        looks=looks_at(frame.a, look.key) if look else "",
        effect=member.effect,
        tip=f"{name}\nestimated effect {precise(member.effect)}\n"
        f"{look_sentence(frame, member, patched)}\n{outlet_sentence(member)}",
        through_mlps=_through_mlps(member) and not has_mlps(frame),
        badge=badges(frame.masks, frame.opened.config.heads).get((layer, head), ""),
    )


def _drawn(outline: Outline, mlps: bool) -> list[CircuitLink]:
    """Returns the strongest links, and each node's best onward unless undrawn MLPs carry more."""
    drawn = set(outline.links[: round(WIRES_PER_HEAD * len(outline.members))])
    for member in outline.members:
        onward = (link for link in outline.links if link.sender == member.node)
        drawn.update([] if _through_mlps(member) and not mlps else islice(onward, 1))
    return [link for link in outline.links if link in drawn]
