"""Exports “Which heads matter” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import print_strongest, question_lines, start_option
from headscope.explorer.views.effects import content
from headscope.explorer.views.effects.choices import Method

if TYPE_CHECKING:
    from headscope.explorer.views.effects.compute import EffectsResult

CALLS = {
    Method.DIRECT: "direct_effects(trace, target, against, at, mlps=True)",
    Method.ZERO: 'ablation_effects(trace, target, against, "zero", at, mlps=True)',
    Method.MEAN: 'ablation_effects(trace, target, against, "mean", at, mlps=True)',
    Method.PATCH: "patching_effects(trace, other, target, against, at, mlps=True)",
    Method.TOKENS: 'patching_effects(trace, other, target, against, at, by="token")',
}


def script(frame: Frame, result: EffectsResult | StudyResult) -> list[str]:
    if isinstance(result, StudyResult):
        run = f"model.run(a{start_option(frame.state)}, masks=masks)"
        return [
            *study.script(frame, result),
            f"each = [direct_effects({run}, *answers) for a, _, *answers in pairs]",
            "effects = sum(each) / len(each)",
            *print_strongest("effects", "head"),
        ]
    method = content.method_of(frame)
    lines = [*question_lines(result.asked), f"effects = {CALLS[method]}"]
    if method is Method.TOKENS:
        return [*lines, *print_strongest("effects", "layer.token")]
    return [
        *lines,
        *print_strongest("effects[:, :-1]", "head"),
        'print("MLPs:", effects[:, -1].round(2))',
    ]


def figure(frame: Frame, result: EffectsResult | StudyResult) -> figures.Figure:
    if isinstance(result, StudyResult):
        return study.figure(frame, result, "direct share", content.study_said(frame, result))
    meaning = f"{content.MEANINGS[content.method_of(frame)]}, in logits"
    part = figures.heat_part(content.heat(frame, result.values), meaning)
    words = str(content.said(frame, result))
    if content.method_of(frame) is Method.DIRECT:
        words += f" {content.sum_sentence(result)}"
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, result: EffectsResult | StudyResult) -> Rows:
    if isinstance(result, StudyResult):
        return study.table(frame, result)
    heat, method = content.heat(frame, result.values), content.method_of(frame)
    names = [f"head {n}" for n in range(frame.opened.config.heads)] + ["MLP"] * heat.last_apart
    rows: Rows = [["layer", *(token_names(frame.a) if method is Method.TOKENS else names)]]
    for layer, values in enumerate(heat.values):
        rows.append([layer, *("" if n in heat.absent else x for n, x in enumerate(values))])
    return rows
