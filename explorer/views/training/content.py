"""The Training view's statement and curves, which the panel and the figure share."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.timeline import step_index, wanted_step_index
from headscope.explorer.panels.words import head_words, quoted, short_head_name
from headscope.explorer.views.training.form import NUMBER_FIELDS
from headscope.language import (
    Message,
    capitalised,
    join_sentences,
    join_with_commas,
    labelled,
    tr,
    translated,
)
from headscope.models.loading.steps import FINAL, step_name
from headscope.models.training.recipe import RANGES, Recipe, TinyTask
from headscope.widgets.base.scales import Array, format_precise, format_short, whole_percent
from headscope.widgets.charts.curves_figure import Curve, CurvesData, Plot

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.timeline_cursor import TimelineInfo
    from headscope.explorer.views.training.compute import TrainingResult

LEARNED_ACCURACY = 0.9  # a task counts as learned from this accuracy on
RISING_GAIN = 0.05  # a run is still rising if its last fifth gains this much accuracy
SKILLS = {TinyTask.ARTICLE: Message("to choose “is” or “are”"), TinyTask.COPY: Message("to copy")}


def padded_accuracy(timeline: TimelineInfo) -> Array:
    """Returns [steps]: the accuracy at each step, with NaN for the steps still to come."""
    known = np.array(timeline.accuracy, np.float32)
    return np.pad(known, (0, len(timeline.steps) - len(known)), constant_values=np.nan)


def _link_label(frame: Frame, result: TrainingResult) -> str:
    labels = frame.tokens.labels
    return f"{quoted(labels[result.query])} → {quoted(labels[result.key])}"


def curves_data(
    frame: Frame, result: TrainingResult, earlier_run: TimelineInfo | None = None
) -> CurvesData | None:
    """Returns the plots, with an earlier run's accuracy for comparison if it had the same task."""
    timeline = frame.timeline
    head = short_head_name(frame.state.head)
    if not (timeline and timeline.steps):
        return None
    losses = result.loss[np.isfinite(result.loss)]
    plots = [
        Plot(
            tr("Attention of {head}, {link}", head=head, link=_link_label(frame, result)),
            [Curve(tr("weight"), result.weight, "attention")],
            1,
            whole_percent,
        ),
        Plot(
            tr("Loss on your text (lower is better)"),
            [Curve(tr("loss"), result.loss, "muted")],
            float(np.ceil(losses.max(initial=1))),
            lambda loss: format_short(loss, 1),
        ),
    ]
    if recipe := timeline.recipe:
        accuracy_curves = [Curve(tr("accuracy"), padded_accuracy(timeline), "text")]
        if earlier_run and earlier_run.recipe and earlier_run.recipe.task is recipe.task:
            label = _earlier_run_label(earlier_run.recipe, recipe)
            accuracy_curves.append(Curve(label, padded_accuracy(earlier_run), "muted", dashed=True))
        plots.insert(0, Plot(tr("Right, on unseen texts"), accuracy_curves, 1, whole_percent))

    def tooltip(index: int) -> str:
        step = timeline.steps[index]
        lines = [
            labelled(curve.name, format_precise(curve.values[index]))
            for plot in plots
            for curve in plot.curves
            if not np.isnan(curve.values[index])
        ]
        if not lines:
            reason = tr("not measured") if step in timeline.usable else tr("not here")
            lines = [timeline.damaged.get(step, reason)]
        title = capitalised(step_name(step))
        return "\n".join(translated(line) for line in (title, *lines))

    step_labels = [tr("final") if step == FINAL else f"{step:,}" for step in timeline.steps]
    damaged_indices = frozenset(step_index(timeline, step) for step in timeline.damaged)
    current_index = step_index(timeline, timeline.step)
    requested_index = wanted_step_index(timeline, frame.state)
    return CurvesData(step_labels, plots, current_index, requested_index, damaged_indices, tooltip)


def _earlier_run_label(earlier: Recipe, current: Recipe) -> str:
    """Names an earlier run by the settings in which its recipe differs from the current one."""
    changes = [
        f"{translated(NUMBER_FIELDS[name].label).lower()} {getattr(earlier, name)}"
        for name in RANGES
        if getattr(earlier, name) != getattr(current, name)
    ]
    return tr("earlier run, {changes}", changes=join_with_commas(changes))


def statement(frame: Frame, result: TrainingResult) -> Statement:
    timeline = frame.timeline
    assert timeline
    if timeline.recipe:
        return _tiny_run_statement(frame, timeline, timeline.recipe)
    measured_indices = np.flatnonzero(~np.isnan(result.weight))
    detail = tr("With no masks, and the steps spaced evenly. Mark a second token for another link.")
    if timeline.damaged:
        detail = join_sentences(
            detail, tr("{count:,} skipped, and marked ×.", count=len(timeline.damaged))
        )
    estimated_seconds = frame.plan.seconds.get(Task.VIEW)
    if estimated_seconds is not None:
        return Statement(
            tr("The curves wait to be started."),
            tr("They take about {duration}.", duration=format_duration(estimated_seconds)),
        )
    if frame.view_is_busy:
        return Statement(tr("Measuring each step…"), detail)
    if len(measured_indices) < 2:
        if timeline.is_aside:
            advice = tr("Drag to another, and press Download.")
        else:
            advice = tr("Later ones appear as they are written.")
        return Statement(tr("A curve needs two steps, and there are fewer here."), advice)

    def weight_at(index: int) -> str:
        step = step_name(timeline.steps[index])
        return tr("{weight:.0%} at {step}", weight=result.weight[index], step=step)

    return Statement(
        tr(
            "{head} gives {link} {first}, and {last}.",
            head=short_head_name(frame.state.head),
            link=_link_label(frame, result),
            first=weight_at(measured_indices[0]),
            last=weight_at(measured_indices[-1]),
        ),
        detail,
    )


def _tiny_run_statement(frame: Frame, timeline: TimelineInfo, recipe: Recipe) -> Statement:
    """Says whether a tiny model has learned its task, and with which heads."""
    accuracy = timeline.accuracy[-1]
    verdict = timeline.task_heads
    skill = SKILLS[recipe.task]
    if verdict is None:
        step = max(timeline.usable)
        if Task.TRAINING in frame.stopped:
            return Statement(
                tr("Stopped at step {step}: {right:.0%} right.", step=step, right=accuracy)
            )
        return Statement(
            tr("Training at step {step}: {right:.0%} right.", step=step, right=accuracy)
        )
    if accuracy < LEARNED_ACCURACY:
        last_fifth = math.ceil(len(timeline.accuracy) / 5)  # in steps
        if accuracy - timeline.accuracy[-last_fifth] >= RISING_GAIN:
            headline = tr(
                "This run ended at {right:.0%}, still rising: it has not learnt {skill}.",
                right=accuracy,
                skill=skill,
            )
        else:
            headline = tr(
                "This run is stuck at {right:.0%}: it has not learnt {skill}.",
                right=accuracy,
                skill=skill,
            )
        if recipe.task is TinyTask.COPY and recipe.layers == 1:
            return Statement(headline, tr("Try two layers."))
        return Statement(headline, tr("Try another seed, more heads or a wider Q/K."))
    learned_step = next(
        step
        for step, step_accuracy in zip(timeline.steps, timeline.accuracy, strict=False)
        if step_accuracy >= LEARNED_ACCURACY
    )
    answer_head = verdict.answer_head
    previous_token_head = verdict.previous_token_head
    if recipe.task is TinyTask.ARTICLE and answer_head:
        return Statement(
            tr(
                "It learnt {skill} by step {step}. In {head}, a noun finds its article.",
                skill=skill,
                step=learned_step,
                head=head_words(answer_head.head),
            ),
            tr(
                "By the end it gives the article {weight:.0%} on average. The model gets "
                "{right:.0%} right with it, and {without:.0%} with it switched off.",
                weight=answer_head.weight,
                right=accuracy,
                without=answer_head.without,
            ),
        )
    if recipe.task is TinyTask.COPY and answer_head and previous_token_head:
        lower = short_head_name(previous_token_head.head)
        upper = short_head_name(answer_head.head)
        return Statement(
            tr(
                "It learnt {skill} by step {step}, with {lower} and {upper}.",
                skill=skill,
                step=learned_step,
                lower=lower,
                upper=upper,
            ),
            tr(
                "By the end, {lower} looks at the previous word, and {upper} at the word after "
                "the earlier copy. The model gets {right:.0%} right, but {without_lower:.0%} with "
                "{lower} switched off, and {without_upper:.0%} with {upper} off.",
                lower=lower,
                upper=upper,
                right=accuracy,
                without_lower=previous_token_head.without,
                without_upper=answer_head.without,
            ),
        )
    if recipe.task is TinyTask.COPY:
        missing_heads = tr("It has no clear previous-token head under an induction head.")
    else:
        missing_heads = tr("No one head links a noun to its article.")
    return Statement(
        tr("It learnt {skill} by step {step}, by another route.", skill=skill, step=learned_step),
        tr("{usual} It gets {right:.0%} right.", usual=missing_heads, right=accuracy),
    )
