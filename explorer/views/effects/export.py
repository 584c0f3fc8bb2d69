"""Exports “Which heads matter” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, question_numbers, token_names
from headscope.explorer.exports.script import print_strongest, question_lines
from headscope.explorer.views.effects import content, knockout, over_pairs
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.views.effects.compute import EffectsResult
    from headscope.models.analysis.attribution.knockouts import Knockouts

CALLS = {
    Method.DIRECT: "direct_effects(trace, target, against, at, mlps=True)",
    Method.ZERO: 'ablation_effects(trace, target, against, "zero", at, mlps=True)',
    Method.MEAN: 'ablation_effects(trace, target, against, "mean", at, mlps=True)',
    Method.PATCH: "patching_effects(trace, other, target, against, at, mlps=True)",
    Method.TOKENS: 'patching_effects(trace, other, target, against, at, by="token")',
}
STUDY_CALLS = {
    Method.DIRECT: "study.direct",
    Method.ZERO: 'study.ablation("zero")',
    Method.MEAN: 'study.ablation("mean")',
    Method.PATCH: "study.patching()",
    Method.TOKENS: 'study.patching(by="token")',
    Method.KNOCKOUT: "study.knockout(layers={layers})",
}


def script(frame: Frame, result: EffectsResult | StudyResult) -> list[str]:
    if isinstance(result, StudyResult):
        return _study_lines(frame, result)
    method = content.method_of(frame)
    lines = question_lines(result.asked)
    if result.knockouts:
        return [
            *lines,
            f"groups = {list(result.knockouts.groups)}  # the positions that are hidden together",
            f"chances = knockout_chances(trace, target, groups, at, layers={_layers(frame)})",
            "print(chances.round(4))",
        ]
    lines.append(f"effects = {CALLS[method]}")
    if method is Method.TOKENS:
        return [*lines, *print_strongest("effects", "layer.token")]
    return [
        *lines,
        *print_strongest("effects[:, :-1]", "head"),
        'print("MLPs:", effects[:, -1].round(2))',
    ]


def _study_lines(frame: Frame, result: StudyResult) -> list[str]:
    config = frame.opened.config
    call = STUDY_CALLS[content.method_of(frame)].format(layers=_layers(frame))
    if result.places:
        printing = print_strongest("effects", "row.column")
    else:
        printing = print_strongest("effects", "head", config.n_heads)
    return [
        *study.script(frame, result, mlps=bool(config.d_mlp)),
        f"effects, _, errors = study.summary({call})  # the means, and their standard errors",
        *printing,
    ]


def _layers(frame: Frame) -> int:
    return frame.state.of(EffectsChoices).layers


def figure(frame: Frame, result: EffectsResult | StudyResult) -> figures.Figure:
    method = content.method_of(frame)
    if isinstance(result, StudyResult):
        said = over_pairs.said(frame, result)
        return study.figure(frame, result, content.MEANINGS[method], over_pairs.unit(frame), said)
    if result.knockouts:
        heat = knockout.heat(frame, result.asked, result.knockouts)
        part = figures.heat_part(
            heat, tr("points of percent"), tr("token that is hidden"), tr("layers")
        )
        words = tr(
            "{said} Cells: {meaning}.",
            said=content.said(frame, result),
            meaning=knockout.meaning(result.asked),
        )
        return figures.beside(figures.caption(frame, words), part)
    meaning = tr("{meaning}, in logits", meaning=content.MEANINGS[method])
    across = tr("token") if method is Method.TOKENS else tr("head")
    part = figures.heat_part(content.heat(frame, result.values), meaning, across)
    words = str(content.said(frame, result))
    if method is Method.DIRECT:
        words = sentences(words, content.sum_sentence(result))
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, result: EffectsResult | StudyResult) -> Rows:
    if isinstance(result, StudyResult):
        return study.table(frame, result, with_rest=content.method_of(frame) is Method.DIRECT)
    if result.knockouts:
        return _knockout_table(frame, result.knockouts)
    heat = content.heat(frame, result.values)
    method = content.method_of(frame)
    names = [f"head {n}" for n in range(frame.opened.config.n_heads)] + ["MLP"] * heat.last_apart
    rows: Rows = [["layer", *(token_names(frame.a) if method is Method.TOKENS else names)]]
    for layer, values in enumerate(heat.values):
        rows.append([layer, *("" if n in heat.absent else x for n, x in enumerate(values))])
    if method is Method.DIRECT:
        rows.append(["rest", result.asked.lead - heat.values.sum()])
    return [*rows, *question_numbers(result.asked).items()]


def _knockout_table(frame: Frame, found: Knockouts) -> Rows:
    names = token_names(frame.a)
    rows: Rows = [["first layer", "last layer", "hidden", "answer's chance", "rival's chance"]]
    rows.append(["", "", "nothing", *found.before])
    for window, chances in zip(found.windows, found.after, strict=True):
        for group, each in zip(found.groups, chances, strict=True):
            rows.append([window[0], window[-1], " ".join(names[n] for n in group), *each])
    return rows
