"""Exports “Which heads matter” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import ResolvedQuestion, StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import print_strongest, question_lines, start_option
from headscope.explorer.views.effects import content, knockout
from headscope.explorer.views.effects.choices import Method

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


def script(frame: Frame, result: EffectsResult | StudyResult) -> list[str]:
    if isinstance(result, StudyResult):
        run = f"model.run(a{start_option(frame.state)}, masks=masks)"
        return [
            *study.script(frame, result),
            f"each = [direct_effects({run}, *answers) for a, _, *answers in pairs]",
            "effects = sum(each) / len(each)",
            *print_strongest("effects", "head"),
        ]
    if result.knockouts:
        return _knockout_lines(result.asked, result.knockouts)
    method = content.method_of(frame)
    lines = [*question_lines(result.asked), f"effects = {CALLS[method]}"]
    if method is Method.TOKENS:
        return [*lines, *print_strongest("effects", "layer.token")]
    return [
        *lines,
        *print_strongest("effects[:, :-1]", "head"),
        'print("MLPs:", effects[:, -1].round(2))',
    ]


def _knockout_lines(asked: ResolvedQuestion, found: Knockouts) -> list[str]:
    return [
        "import numpy as np",
        "",
        f"answer, at = {asked.target}, {asked.position}  # the answer's id, and where it is read",
        f"windows = {found.windows}",
        f"groups = {list(found.groups)}",
        "",
        "def sees(layer, key):  # a sliding window may hide a key already",
        '    return trace.scores((layer, 0), "causal")[at, key] > -np.inf',
        "",
        "def chance(layers, hidden):",
        "    cut = {(layer, None, at, key): 0 for layer in layers for key in hidden}",
        "    seen = {site: x for site, x in cut.items() if sees(site[0], site[3])}",
        "    logits = model.run(trace.ids, masks=seen | masks, reuse=trace).logits(at)",
        "    odds = np.exp(logits - logits.max())",
        "    return float(odds[answer] / odds.sum())",
        "",
        "chances = np.array([[chance(layers, hidden) for hidden in groups] for layers in windows])",
        "print(chances.round(4))",
    ]


def figure(frame: Frame, result: EffectsResult | StudyResult) -> figures.Figure:
    if isinstance(result, StudyResult):
        return study.figure(frame, result, "direct share", content.study_said(frame, result))
    if result.knockouts:
        heat = knockout.heat(frame, result.asked, result.knockouts)
        part = figures.heat_part(heat, "points of percent")
        words = f"{content.said(frame, result)} Cells: {knockout.meaning(result.asked)}."
        return figures.beside(figures.caption(frame, words), part)
    meaning = f"{content.MEANINGS[content.method_of(frame)]}, in logits"
    part = figures.heat_part(content.heat(frame, result.values), meaning)
    words = str(content.said(frame, result))
    if content.method_of(frame) is Method.DIRECT:
        words += f" {content.sum_sentence(result)}"
    return figures.beside(figures.caption(frame, words), part)


def table(frame: Frame, result: EffectsResult | StudyResult) -> Rows:
    if isinstance(result, StudyResult):
        return study.table(frame, result)
    if result.knockouts:
        return _knockout_table(frame, result.knockouts)
    heat, method = content.heat(frame, result.values), content.method_of(frame)
    names = [f"head {n}" for n in range(frame.opened.config.heads)] + ["MLP"] * heat.last_apart
    rows: Rows = [["layer", *(token_names(frame.a) if method is Method.TOKENS else names)]]
    for layer, values in enumerate(heat.values):
        rows.append([layer, *("" if n in heat.absent else x for n, x in enumerate(values))])
    return rows


def _knockout_table(frame: Frame, found: Knockouts) -> Rows:
    names = token_names(frame.a)
    rows: Rows = [["first layer", "last layer", "hidden", "answer's chance", "rival's chance"]]
    rows.append(["", "", "nothing", *found.before])
    for window, chances in zip(found.windows, found.after, strict=True):
        for group, each in zip(found.groups, chances, strict=True):
            rows.append([window[0], window[-1], " ".join(names[n] for n in group), *each])
    return rows
