"""What the view says and draws, on screen and in a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.timeline import place_of, wanted_place
from headscope.explorer.panels.words import head_words, quoted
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
SKILLS = {TinyTask.ARTICLE: "to choose “is” or “are”", TinyTask.COPY: "to copy"}


def accuracy(timeline: TimelineInfo) -> Array:
    known = np.array(timeline.accuracy, np.float32)
    return np.pad(known, (0, len(timeline.steps) - len(known)), constant_values=np.nan)


def link(frame: Frame, followed: TrainingResult) -> str:
    return " → ".join(quoted(frame.tokens.labels[n]) for n in (followed.query, followed.key))


def curves(
    frame: Frame, followed: TrainingResult, earlier: TimelineInfo | None = None
) -> CurvesData | None:
    timeline, head = frame.timeline, head_name(frame.state.head)
    if not (timeline and timeline.steps):
        return None
    losses = followed.loss[np.isfinite(followed.loss)]
    plots = [
        Plot(
            f"Attention of head {head}, {link(frame, followed)}",
            [Curve("weight", followed.weight, "attention")],
            1,
            whole_percent,
        ),
        Plot(
            "Loss on your text (lower is better)",
            [Curve("loss", followed.loss, "muted")],
            float(np.ceil(losses.max(initial=1))),
            lambda x: short(x, 1),
        ),
    ]
    if recipe := timeline.recipe:
        both = [Curve("accuracy", accuracy(timeline), "text")]
        if earlier and earlier.recipe and earlier.recipe.task is recipe.task:
            both.append(
                Curve(_unlike(earlier.recipe, recipe), accuracy(earlier), "muted", dashed=True)
            )
        plots.insert(0, Plot("Right, on unseen texts", both, 1, whole_percent))

    def describe(place: int) -> str:
        step = timeline.steps[place]
        values = ((x.name, x.values[place]) for plot in plots for x in plot.curves)
        lines = [f"{name}: {precise(value)}" for name, value in values if not np.isnan(value)]
        absent = "not measured" if step in timeline.usable else "not here"
        return "\n".join(
            [step_name(step).capitalize(), *(lines or [timeline.damaged.get(step, absent)])]
        )

    names = ["final" if step == FINAL else f"{step:,}" for step in timeline.steps]
    crossed = frozenset(place_of(timeline, step) for step in timeline.damaged)
    shown, wanted = place_of(timeline, timeline.step), wanted_place(timeline, frame.state)
    return CurvesData(names, plots, shown, wanted, crossed, describe)


def _unlike(earlier: Recipe, now: Recipe) -> str:
    changed = (name for name in RANGES if getattr(earlier, name) != getattr(now, name))
    return "earlier run, " + ", ".join(f"{name} {getattr(earlier, name)}" for name in changed)


def said(frame: Frame, followed: TrainingResult) -> Statement:
    assert frame.timeline
    if frame.timeline.recipe:
        return _of_run(frame, frame.timeline, frame.timeline.recipe)
    timeline, known = frame.timeline, np.flatnonzero(~np.isnan(followed.weight))
    detail = "With no masks, and the steps spaced evenly. Mark a second token for another link."
    if count := len(timeline.damaged):
        detail += f" {count:,} skipped, and marked ×."
    if (seconds := frame.plan.seconds.get(Task.VIEW)) is not None:
        return Statement("The curves wait to be started.", f"They take about {duration(seconds)}.")
    if frame.view_is_busy:
        return Statement("Measuring each step…", detail)
    if len(known) < 2:
        more = (
            "Drag to another, and press Download."
            if timeline.is_aside
            else "Later ones appear as they are written."
        )
        return Statement("A curve needs two steps, and there are fewer here.", more)
    ends = (f"{followed.weight[n]:.0%} at {step_name(timeline.steps[n])}" for n in known[[0, -1]])
    head = head_name(frame.state.head)
    return Statement(
        "Head {} gives {} {}, and {}.".format(head, link(frame, followed), *ends), detail
    )


def _of_run(frame: Frame, timeline: TimelineInfo, recipe: Recipe) -> Statement:
    last, verdict, skill = timeline.accuracy[-1], timeline.verdict, SKILLS[recipe.task]
    if verdict is None:
        doing = "Stopped" if Task.TRAINING in frame.stopped else "Training"
        return Statement(f"{doing} at step {max(timeline.usable)}: {last:.0%} right.")
    if last < LEARNT:
        rising = last - timeline.accuracy[-len(timeline.accuracy) // 5] >= RISING
        where = f"ended at {last:.0%}, still rising" if rising else f"is stuck at {last:.0%}"
        shallow = recipe.task is TinyTask.COPY and recipe.layers == 1
        advice = "Try two layers." if shallow else "Try another seed, more heads or a wider Q/K."
        return Statement(f"This run {where}: it has not learnt {skill}.", advice)
    step = next(timeline.steps[n] for n, x in enumerate(timeline.accuracy) if x >= LEARNT)
    learnt, (telling, previous) = f"It learnt {skill} by step {step}", verdict
    if recipe.task is TinyTask.ARTICLE and telling:
        return Statement(
            f"{learnt}. In {head_words(telling.head)}, a noun finds its article.",
            f"By the end it gives the article {telling.weight:.0%} on average. "
            f"Zero it, and {last:.0%} right becomes {telling.without:.0%}.",
        )
    if recipe.task is TinyTask.COPY and telling and previous:
        lower, upper = head_name(previous.head), head_name(telling.head)
        return Statement(
            f"{learnt}, with heads {lower} and {upper}.",
            f"By the end, {lower} looks at the previous word, and {upper} at the word after the "
            f"earlier copy. Zero {lower}, and {last:.0%} right becomes {previous.without:.0%}; "
            f"zero {upper}, and {telling.without:.0%}.",
        )
    usual = "No one head links a noun to its article."
    if recipe.task is TinyTask.COPY:
        usual = "It has no clear previous-token head under an induction head."
    return Statement(f"{learnt}, by another route.", f"{usual} It gets {last:.0%} right.")
