"""Exports “Which heads matter” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import ResolvedQuestion, StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, question_numbers, token_names
from headscope.explorer.exports.script import print_strongest, question_lines, start_option
from headscope.explorer.views.effects import content, knockout, over_pairs
from headscope.explorer.views.effects.choices import Method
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
CHANCES = [
    "",
    "def chances_of(trace, at, sides, layers, hidden):",
    '    sees = lambda layer, key: trace.scores((layer, 0), "causal")[at, key] > -np.inf',
    "    cut = {(n, None, at, key): 0 for n in layers for key in hidden if sees(n, key)}",
    "    logits = model.run(trace.ids, masks=cut | masks, reuse=trace).logits(at)",
    "    odds = np.exp(logits - logits.max())",
    "    return [float(odds[ids].sum() / odds.sum()) for ids in sides]",
]


def script(frame: Frame, result: EffectsResult | StudyResult) -> list[str]:
    if isinstance(result, StudyResult):
        by_id = content.method_of(frame) is Method.KNOCKOUT
        return [*study.script(frame, result, by_id=by_id), *_study_lines(frame, result)]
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


def _study_lines(frame: Frame, result: StudyResult) -> list[str]:
    method = content.method_of(frame)
    start = start_option(frame.state)
    heads = frame.opened.config.n_heads
    body = [f"trace = model.run(a{start}, masks=masks)", "at = len(trace.ids) - 1"]
    if method in (Method.PATCH, Method.TOKENS):
        run = "other_model.run(trace.ids" if frame.other else f"model.run(b{start}"
        body.append(f"other = {run}, masks=masks)")
    if result.places is None:
        body.append(f"return {CALLS[method]}")
    else:
        body += _by_place(frame, *result.places, result.shared)
    return [
        "import numpy as np",
        *CHANCES * (method is Method.KNOCKOUT),
        "",
        "def effects_of(a, b, target, against):",
        *(f"    {line}" for line in body),
        "",
        "each = np.ma.masked_invalid([effects_of(*pair) for pair in pairs])",
        "effects = each.mean(0).filled(np.nan)",
        "errors = (each.std(0, ddof=1) / np.sqrt(each.count(0))).filled(np.nan)  # standard errors",
        *print_strongest("effects", *(("row.column", None) if result.places else ("head", heads))),
    ]


def _by_place(
    frame: Frame, windows: list[range], places: tuple[str, ...], shared: tuple[int, int]
) -> list[str]:
    """Returns lines that give one pair's table, with its columns counted from the text's end."""
    first = int(frame.a.has_start)
    width = len(places)
    lines = [f"table = {CALLS[Method.TOKENS]}[:, {first}:]"]
    if content.method_of(frame) is Method.KNOCKOUT:
        own = f"range({max(shared[0], first)}, at + 1 - {max(shared[1], 1)})"
        lines = [
            "sides = [target, against]",
            "lead = lambda *cut: 100 * np.subtract(*chances_of(trace, at, sides, *cut))",
            f"groups = [*([n] for n in range({first}, at)[{1 - width}:]), {own}]",
            f"windows, before = {windows}, lead([], [])",
            "change = lambda layers, keys: lead(layers, keys) - before if keys else np.nan",
            "table = [[change(layers, keys) for keys in groups] for layers in windows]",
        ]
    return [
        *lines,
        f"return np.pad(table, [(0, 0), ({width}, 0)], constant_values=np.nan)[:, -{width}:]",
    ]


def _knockout_lines(asked: ResolvedQuestion, found: Knockouts) -> list[str]:
    return [
        "import numpy as np",
        *CHANCES,
        "",
        f"answer, at = {list(asked.target)}, {asked.position}  # its ids, and where it is read",
        f"windows = {found.windows}",
        f"groups = {list(found.groups)}",
        "each = [[chances_of(trace, at, [answer], x, y)[0] for y in groups] for x in windows]",
        "chances = np.array(each)",
        "print(chances.round(4))",
    ]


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
