"""The view's text and charts, for the screen and for figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.mask_words import badges
from headscope.explorer.panels.question import logit_diff_sentence, probability_sentence
from headscope.explorer.panels.study import SPREAD, progress_sentence
from headscope.explorer.panels.words import (
    bare_label,
    format_parts_of_sum,
    looks_at,
    part_name,
    quoted,
)
from headscope.explorer.views.circuit.choices import MAX_NODES, CircuitChoices
from headscope.explorer.views.circuit.nodes import is_mlp
from headscope.language import Message, capitalised, join_sentences, tr, with_minus_sign
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.heads import CircuitLink, Head, Node, Port
from headscope.widgets.base.scales import Scale, format_precise, format_signed
from headscope.widgets.base.theme import Role
from headscope.widgets.charts.circuit_layout import Box, CircuitData, Wire

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.results import StudyResult
    from headscope.explorer.views.circuit.compute import CircuitResult
    from headscope.models.analysis.circuits.outline import Outline, OutlineNode

MIN_DIFFERENCE = 0.05  # logits; the faithfulness to a smaller difference would be noise
FAITHFULNESS_TOLERANCE = 0.4  # further than this from 100%, the circuit is a poor explanation
WIRES_PER_HEAD = 1.5
VALUE_NAME = Message("circuit effect")
PORT_NAMES = {
    Port.QUERY: Message("query"),
    Port.KEY: Message("key"),
    Port.VALUE: Message("value"),
    Port.MLP: "MLP",
}
PORT_INKS: dict[Port, Role] = {
    Port.QUERY: "query",
    Port.KEY: "key",
    Port.VALUE: "value",
    Port.MLP: "text",
    Port.ANSWER: "muted",
}


def kept_count(frame: Frame) -> int:
    return min(frame.state.of(CircuitChoices).kept, MAX_NODES)


def kept_outline(frame: Frame, result: CircuitResult) -> Outline | None:
    return result.outline.among(kept_count(frame)) if result.outline else None


def node_name(frame: Frame, node: Node) -> str:
    layer, head, position = node
    return tr(
        "{part} at {word}",
        part=part_name((layer, head), frame.model_info.config.n_heads),
        word=quoted(frame.a.labels[position]),
    )


def has_mlps(frame: Frame) -> bool:
    return frame.state.of(CircuitChoices).has_mlps(frame.model_info.config)


def caveat(frame: Frame) -> str:
    mlp_note = "" if has_mlps(frame) else tr("MLPs always run, and are not drawn.")
    return join_sentences(mlp_note, tr("Effects are estimates; the percentage is measured."))


def faithfulness_curve(result: CircuitResult) -> dict[int, float]:
    """Returns the faithfulness for each number of nodes kept, or nothing if it would be noise."""
    full_metric = result.question.logit_diff
    empty_metric = result.metrics.get(0, full_metric)
    if abs(full_metric - empty_metric) >= MIN_DIFFERENCE:
        return {
            count: faithfulness(kept_metric, empty_metric, full_metric)
            for count, kept_metric in result.metrics.items()
        }
    return {}


def statement(frame: Frame, result: CircuitResult) -> Statement:
    detail = probability_sentence(frame, result.question)
    outline = kept_outline(frame, result)
    if outline is None or len(outline.members) not in result.metrics:
        return _unfinished_statement(frame, result.seconds, detail, is_checking=outline is not None)
    empty_metric = result.metrics[0]
    kept_metric = result.metrics[len(outline.members)]
    if has_mlps(frame):
        run_text = tr(
            "In a real run of A with every other part taken from B, by {kept}.",
            kept=format_signed(kept_metric),
        )
        baseline_text = tr(
            "The share counts from {none}, the lead with all parts from B.",
            none=format_signed(empty_metric),
        )
    else:
        run_text = tr(
            "In a real run of A with every other head taken from B, by {kept}.",
            kept=format_signed(kept_metric),
        )
        baseline_text = tr(
            "The share counts from {none}, the lead with all heads from B.",
            none=format_signed(empty_metric),
        )
    statistics = [logit_diff_sentence(result.question), run_text]
    b_metric = result.question.other_logit_diff or 0
    if abs(empty_metric - b_metric) >= MIN_DIFFERENCE:
        statistics.append(baseline_text)
    template = _headline_template(frame, [member.node for member in outline.members])
    headline = _headline(template, empty_metric, kept_metric, result.question.logit_diff)
    return Statement(headline, detail, join_sentences(*statistics))


def study_statement(frame: Frame, study: StudyResult) -> Statement:
    detail = progress_sentence(study)
    if not study.usable:
        return Statement(tr("No pair can be used."), detail)
    if study.kept is None:
        return _unfinished_statement(
            frame, study.seconds, detail, is_checking=study.done == study.usable
        )
    empty_metric, kept_metric = study.kept
    count = min(kept_count(frame), len(study.ranked))
    full_metric = float(np.nanmean(study.metrics[:, 0]))
    mean_text = tr(
        "In real runs of {done} pairs, the mean lead is {lead} logits.",
        done=study.done,
        lead=format_signed(full_metric),
    )
    patched_text = (
        tr(
            "It is {kept} with every other part taken from B, and {none} with all from B.",
            kept=format_signed(kept_metric),
            none=format_signed(empty_metric),
        )
        if has_mlps(frame)
        else tr(
            "It is {kept} with every other head taken from B, and {none} with all from B.",
            kept=format_signed(kept_metric),
            none=format_signed(empty_metric),
        )
    )
    template = _headline_template(frame, study.ranked[:count])
    headline = _headline(template, empty_metric, kept_metric, full_metric)
    return Statement(headline, detail, join_sentences(mean_text, patched_text, SPREAD))


def attention_sentence(
    frame: Frame, member: OutlineNode, patch_effects: Mapping[Node, float]
) -> str:
    """Says which key a head attends to, or for an MLP the measured effect of patching it."""
    if member.top_key is None:
        patch_effect = patch_effects.get(member.node)
        if patch_effect is None:
            return ""
        return tr(
            "Measured by taking it alone from B, it is {real}.", real=format_signed(patch_effect)
        )
    return tr(
        "It gives {token} {in_a:.0%} in A, and that place {in_b:.0%} in B.",
        token=quoted(frame.a.labels[member.top_key.key]),
        in_a=member.top_key.weight_in_a,
        in_b=member.top_key.weight_in_b,
    )


def outlet_sentence(member: OutlineNode) -> str:
    """Says how a node's effect splits between the answer, later heads and MLPs."""
    outlets = member.effect_split
    directly, by_mlps, by_heads = format_parts_of_sum(
        member.effect, outlets.answer, sum(outlets.mlps)
    )
    text = tr(
        "Of its {effect}, the answer takes {directly} directly, later heads {by_heads} and MLPs "
        "{by_mlps}.",
        effect=format_signed(member.effect),
        directly=directly,
        by_heads=by_heads,
        by_mlps=by_mlps,
    )
    if not _is_through_mlps(member):
        return text
    layer = int(np.abs(outlets.mlps).argmax())
    return tr("{text} MLP {layer} takes the most.", text=text, layer=layer)


def circuit_data(frame: Frame, result: CircuitResult, outline: Outline) -> CircuitData:
    question = result.question
    box_index = {member.node: index for index, member in enumerate(outline.members)}
    answer_lines = [bare_label(question.target_label)]
    if question.rival:
        answer_lines += [tr("not"), bare_label(question.rival_label)]
    return CircuitData(
        labels=frame.a.labels[: question.position + 1],
        differing=frozenset(frame.pairing.differing if frame.pairing else ()),
        boxes=[_box(frame, member, result.patch_effects) for member in outline.members],
        wires=[
            Wire(
                box_index[sender],
                box_index[receiver] if receiver else None,
                PORT_INKS[port],
                effect,
            )
            for sender, receiver, port, effect in _drawn_links(outline, shows_mlps=has_mlps(frame))
        ],
        scale=Scale.fitting(np.array([member.effect for member in outline.members], np.float32)),
        answer=answer_lines,
        has_mlps=has_mlps(frame),
    )


def _unfinished_statement(
    frame: Frame, seconds: float, detail: str, *, is_checking: bool
) -> Statement:
    if Task.VIEW not in frame.stopped:
        return Statement(
            tr("Checking by a real run…") if is_checking else tr("Finding the circuit…"), detail
        )
    if is_checking:
        return Statement(tr("These heads are not checked yet."), detail)
    return Statement(
        tr("The circuit waits to be started."),
        join_sentences(detail, tr("It takes about {duration}.", duration=format_duration(seconds))),
    )


def _headline_template(frame: Frame, nodes: Sequence[Head | Node]) -> Message:
    """Returns the sentence on how much of the difference these nodes make, with {share} open."""
    n_mlps = sum(is_mlp(node, frame.model_info.config) for node in nodes)
    count = len(nodes)
    if count == 1 and n_mlps:
        return Message("This MLP makes {share} of the difference between A and B.")
    if count == 1:
        return Message("This head makes {share} of the difference between A and B.")
    if n_mlps == 0:
        parts = tr("heads")
    elif n_mlps == count:
        parts = tr("MLPs")
    else:
        parts = tr("heads and MLPs")
    distinct_parts = {(layer, head) for layer, head, *_ in nodes}
    if len(distinct_parts) < count:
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


def _headline(
    template: Message, empty_metric: float, kept_metric: float, full_metric: float
) -> str:
    if abs(full_metric - empty_metric) < MIN_DIFFERENCE:
        return tr("The heads make almost no difference to this answer. Change B, or the answer.")
    share = faithfulness(kept_metric, empty_metric, full_metric)
    text = template.filled(share=with_minus_sign(f"{share:z.0%}"))
    if abs(share - 1) > FAITHFULNESS_TOLERANCE:
        return tr("{text} So they explain it poorly.", text=text)
    return text


def _is_through_mlps(member: OutlineNode) -> bool:
    """Whether more of a node's effect goes through MLPs than to the answer or to later heads."""
    outlets = member.effect_split
    return abs(sum(outlets.mlps)) > max(abs(outlets.answer), abs(outlets.heads))


def _box(frame: Frame, member: OutlineNode, patch_effects: Mapping[Node, float]) -> Box:
    layer, head, position = member.node
    top_key = member.top_key
    name = node_name(frame, member.node)
    return Box(
        layer=layer,
        token=position,
        name=part_name((layer, head), frame.model_info.config.n_heads),
        looks=looks_at(frame.a, None if top_key.is_sink else top_key.key) if top_key else "",
        effect=member.effect,
        tip=tr(
            "{name}\nestimated effect {effect}\n{looks}\n{feeds}",
            name=name,
            effect=format_precise(member.effect),
            looks=attention_sentence(frame, member, patch_effects),
            feeds=outlet_sentence(member),
        ),
        through_mlps=_is_through_mlps(member) and not has_mlps(frame),
        badge=badges(frame.masks, frame.model_info.config.n_heads).get((layer, head), ""),
    )


def _drawn_links(outline: Outline, *, shows_mlps: bool) -> list[CircuitLink]:
    """Returns the strongest links overall, and the strongest link out of each node.

    A node gets no link of its own if its effect goes mostly through MLPs that are not drawn.
    """
    drawn = set(outline.links[: round(WIRES_PER_HEAD * len(outline.members))])
    for member in outline.members:
        if _is_through_mlps(member) and not shows_mlps:
            continue
        outgoing = (link for link in outline.links if link.sender == member.node)
        if strongest := next(outgoing, None):
            drawn.add(strongest)
    return [link for link in outline.links if link in drawn]
