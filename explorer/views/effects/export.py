"""Exports “Which heads matter” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import StudyResult
from headscope.explorer.exports import figures, study
from headscope.explorer.exports.numbers import Rows, question_numbers, token_names
from headscope.explorer.exports.parts import Figure
from headscope.explorer.exports.script import print_strongest, question_lines
from headscope.explorer.views.effects import content, knockout, over_pairs
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.language import join_sentences, tr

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

N_RANKED = 10  # heads that a figure lists


def script(frame: Frame, result: EffectsResult | StudyResult) -> list[str]:
    if isinstance(result, StudyResult):
        return _study_lines(frame, result)
    method = content.current_method(frame)
    lines = question_lines(result.question)
    if result.knockouts:
        return [
            *lines,
            f"groups = {list(result.knockouts.groups)}  # the positions that are hidden together",
            f"chances = knockout_chances(trace, target, groups, at, layers={_window_size(frame)})",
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
    config = frame.model_info.config
    call = STUDY_CALLS[content.current_method(frame)].format(layers=_window_size(frame))
    if result.places:
        print_lines = print_strongest("effects", "row.column")
    else:
        print_lines = print_strongest("effects", "head", config.n_heads)
    return [
        *study.script(frame, result, mlps=bool(config.d_mlp)),
        f"effects, _, errors = study.summary({call})  # the means, and their standard errors",
        *print_lines,
    ]


def _window_size(frame: Frame) -> int:
    return frame.state.of(EffectsChoices).layers


def figure(frame: Frame, result: EffectsResult | StudyResult, width: float) -> Figure:
    method = content.current_method(frame)
    if isinstance(result, StudyResult):
        statement = over_pairs.statement(frame, result)
        return study.figure(
            frame, result, width, content.VALUE_NAMES[method], over_pairs.unit(frame), statement
        )
    if result.knockouts:
        data = knockout.heatmap_data(frame, result.question, result.knockouts)
        part = figures.heat_part(
            data, width, tr("points of percent"), tr("token that is hidden"), tr("layers")
        )
        text = tr(
            "{said} Cells: {meaning}.",
            said=content.statement(frame, result),
            meaning=knockout.value_name(result.question),
        )
        return Figure([part], figures.caption(frame, text))
    value_name = tr("{meaning}, in logits", meaning=content.VALUE_NAMES[method])
    x_label = tr("token") if method is Method.TOKENS else tr("head")
    data = content.heatmap_data(frame, result.values)
    parts = [figures.heat_part(data, width, value_name, x_label)]
    if method is not Method.TOKENS:
        _, columns = content.ranking(frame, data.values)
        parts.append(figures.table_part(columns, 220, max_rows=N_RANKED))
    text = str(content.statement(frame, result))
    if method is Method.DIRECT:
        text = join_sentences(text, content.sum_sentence(result))
    return Figure(parts, figures.caption(frame, text))


def table(frame: Frame, result: EffectsResult | StudyResult) -> Rows:
    if isinstance(result, StudyResult):
        return study.table(frame, result, with_rest=content.current_method(frame) is Method.DIRECT)
    if result.knockouts:
        return _knockout_table(frame, result.knockouts)
    data = content.heatmap_data(frame, result.values)
    method = content.current_method(frame)
    if method is Method.TOKENS:
        titles = token_names(frame.a)
    else:
        titles = [f"head {head}" for head in range(frame.model_info.config.n_heads)]
        if data.last_apart:
            titles.append("MLP")
    rows: Rows = [["layer", *titles]]
    for layer, values in enumerate(data.values):
        cells = ("" if column in data.absent else value for column, value in enumerate(values))
        rows.append([layer, *cells])
    if method is Method.DIRECT:
        rows.append(["rest", result.question.logit_diff - data.values.sum()])
    return [*rows, *question_numbers(result.question).items()]


def _knockout_table(frame: Frame, knockouts: Knockouts) -> Rows:
    names = token_names(frame.a)
    rows: Rows = [["first layer", "last layer", "hidden", "answer's chance", "rival's chance"]]
    rows.append(["", "", "nothing", *knockouts.before])
    for window, window_probs in zip(knockouts.windows, knockouts.after, strict=True):
        for group, probs in zip(knockouts.groups, window_probs, strict=True):
            hidden_tokens = " ".join(names[position] for position in group)
            rows.append([window[0], window[-1], hidden_tokens, *probs])
    return rows
