"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.timeline import place_of, wanted_place
from headscope.explorer.panels.words import head_words, quoted
from headscope.explorer.views.training.form import NUMBERS
from headscope.language import (
    Message,
    capitalised,
    labelled,
    sentences,
    tr,
    translated,
    with_commas,
)
from headscope.models.heads import head_name
from headscope.models.loading.steps import FINAL, step_name
from headscope.models.training.recipe import RANGES, Recipe, TinyTask
from headscope.widgets.base.scales import Array, precise, short, whole_percent
from headscope.widgets.charts.curves_figure import Curve, CurvesData, Plot

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.timeline_cursor import TimelineInfo
    from headscope.explorer.views.training.compute import TrainingResult

LEARNT = 0.9  # accuracy
RISING = 0.05  # a run is still rising if its last fifth gains this much accuracy
SKILLS = {TinyTask.ARTICLE: Message("to choose “is” or “are”"), TinyTask.COPY: Message("to copy")}


def accuracy(timeline: TimelineInfo) -> Array:
    known = np.array(timeline.accuracy, np.float32)
    return np.pad(known, (0, len(timeline.steps) - len(known)), constant_values=np.nan)


def link(frame: Frame, followed: TrainingResult) -> str:
    return " → ".join(quoted(frame.tokens.labels[n]) for n in (followed.query, followed.key))


def curves(
    frame: Frame, followed: TrainingResult, earlier: TimelineInfo | None = None
) -> CurvesData | None:
    timeline = frame.timeline
    head = head_name(frame.state.head)
    if not (timeline and timeline.steps):
        return None
    losses = followed.loss[np.isfinite(followed.loss)]
    plots = [
        Plot(
            tr("Attention of head {head}, {link}", head=head, link=link(frame, followed)),
            [Curve(tr("weight"), followed.weight, "attention")],
            1,
            whole_percent,
        ),
        Plot(
            tr("Loss on your text (lower is better)"),
            [Curve(tr("loss"), followed.loss, "muted")],
            float(np.ceil(losses.max(initial=1))),
            lambda x: short(x, 1),
        ),
    ]
    if recipe := timeline.recipe:
        both = [Curve(tr("accuracy"), accuracy(timeline), "text")]
        if earlier and earlier.recipe and earlier.recipe.task is recipe.task:
            both.append(
                Curve(_unlike(earlier.recipe, recipe), accuracy(earlier), "muted", dashed=True)
            )
        plots.insert(0, Plot(tr("Right, on unseen texts"), both, 1, whole_percent))

    def describe(place: int) -> str:
        step = timeline.steps[place]
        values = ((x.name, x.values[place]) for plot in plots for x in plot.curves)
        lines = [labelled(name, precise(value)) for name, value in values if not np.isnan(value)]
        absent = tr("not measured") if step in timeline.usable else tr("not here")
        said = capitalised(step_name(step)), *(lines or [timeline.damaged.get(step, absent)])
        return "\n".join(map(translated, said))

    names = [tr("final") if step == FINAL else f"{step:,}" for step in timeline.steps]
    crossed = frozenset(place_of(timeline, step) for step in timeline.damaged)
    shown = place_of(timeline, timeline.step)
    wanted = wanted_place(timeline, frame.state)
    return CurvesData(names, plots, shown, wanted, crossed, describe)


def _unlike(earlier: Recipe, now: Recipe) -> str:
    changed = (name for name in RANGES if getattr(earlier, name) != getattr(now, name))
    changes = (
        f"{translated(NUMBERS[name][0]).lower()} {getattr(earlier, name)}" for name in changed
    )
    return tr("earlier run, {changes}", changes=with_commas(changes))


def said(frame: Frame, followed: TrainingResult) -> Statement:
    assert frame.timeline
    if frame.timeline.recipe:
        return _of_run(frame, frame.timeline, frame.timeline.recipe)
    timeline = frame.timeline
    known = np.flatnonzero(~np.isnan(followed.weight))
    detail = tr("With no masks, and the steps spaced evenly. Mark a second token for another link.")
    if count := len(timeline.damaged):
        detail = sentences(detail, tr("{count:,} skipped, and marked ×.", count=count))
    if (seconds := frame.plan.seconds.get(Task.VIEW)) is not None:
        return Statement(
            tr("The curves wait to be started."),
            tr("They take about {duration}.", duration=duration(seconds)),
        )
    if frame.view_is_busy:
        return Statement(tr("Measuring each step…"), detail)
    if len(known) < 2:
        more = (
            tr("Drag to another, and press Download.")
            if timeline.is_aside
            else tr("Later ones appear as they are written.")
        )
        return Statement(tr("A curve needs two steps, and there are fewer here."), more)
    first, last = (
        tr("{weight:.0%} at {step}", weight=followed.weight[n], step=step_name(timeline.steps[n]))
        for n in known[[0, -1]]
    )
    head = head_name(frame.state.head)
    return Statement(
        tr(
            "Head {head} gives {link} {first}, and {last}.",
            head=head,
            link=link(frame, followed),
            first=first,
            last=last,
        ),
        detail,
    )


def _of_run(frame: Frame, timeline: TimelineInfo, recipe: Recipe) -> Statement:
    last = timeline.accuracy[-1]
    verdict = timeline.verdict
    skill = SKILLS[recipe.task]
    if verdict is None:
        step = max(timeline.usable)
        if Task.TRAINING in frame.stopped:
            return Statement(
                tr("Stopped at step {step}: {right:.0%} right.", step=step, right=last)
            )
        return Statement(tr("Training at step {step}: {right:.0%} right.", step=step, right=last))
    if last < LEARNT:
        rising = last - timeline.accuracy[-len(timeline.accuracy) // 5] >= RISING
        ended = (
            tr(
                "This run ended at {right:.0%}, still rising: it has not learnt {skill}.",
                right=last,
                skill=skill,
            )
            if rising
            else tr(
                "This run is stuck at {right:.0%}: it has not learnt {skill}.",
                right=last,
                skill=skill,
            )
        )
        shallow = recipe.task is TinyTask.COPY and recipe.layers == 1
        advice = (
            tr("Try two layers.") if shallow else tr("Try another seed, more heads or a wider Q/K.")
        )
        return Statement(ended, advice)
    step = next(timeline.steps[n] for n, x in enumerate(timeline.accuracy) if x >= LEARNT)
    telling, previous = verdict
    if recipe.task is TinyTask.ARTICLE and telling:
        return Statement(
            tr(
                "It learnt {skill} by step {step}. In {head}, a noun finds its article.",
                skill=skill,
                step=step,
                head=head_words(telling.head),
            ),
            tr(
                "By the end it gives the article {weight:.0%} on average. Zero it, and {right:.0%} "
                "right becomes {without:.0%}.",
                weight=telling.weight,
                right=last,
                without=telling.without,
            ),
        )
    if recipe.task is TinyTask.COPY and telling and previous:
        lower = head_name(previous.head)
        upper = head_name(telling.head)
        return Statement(
            tr(
                "It learnt {skill} by step {step}, with heads {lower} and {upper}.",
                skill=skill,
                step=step,
                lower=lower,
                upper=upper,
            ),
            tr(
                "By the end, {lower} looks at the previous word, and {upper} at the word after "
                "the earlier copy. Zero {lower}, and {right:.0%} right becomes "
                "{without_lower:.0%}; zero "
                "{upper}, and {without_upper:.0%}.",
                lower=lower,
                upper=upper,
                right=last,
                without_lower=previous.without,
                without_upper=telling.without,
            ),
        )
    usual = tr("No one head links a noun to its article.")
    if recipe.task is TinyTask.COPY:
        usual = tr("It has no clear previous-token head under an induction head.")
    return Statement(
        tr("It learnt {skill} by step {step}, by another route.", skill=skill, step=step),
        tr("{usual} It gets {right:.0%} right.", usual=usual, right=last),
    )
