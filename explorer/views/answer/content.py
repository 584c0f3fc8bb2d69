"""What the view says and draws, on screen and in a figure. Every chance is from a real run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, duration
from headscope.explorer.panels.link_words import effect_sentence, examples, in_words
from headscope.explorer.panels.question import chance_sentence
from headscope.explorer.panels.words import (
    as_words,
    bare,
    fine_percent,
    head_words,
    percent,
    quoted,
)
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.models.heads import Link, head_name
from headscope.widgets.base.paint import RIGHT, text_width
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.arrows_figure import Arrow, ArrowsData
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.curves_figure import Curve, CurvesData, Plot

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.answer.compute import AnswerResult
    from headscope.models.analysis.attribution.explanation import Checks

USUAL = 6  # links are drawn, unless it takes more to do most of the work
MOST_OF_IT = 0.9  # of the largest change that any number of the links makes
DECIDES, MATTERS = 0.25, 0.5  # shares of the answer's chance that are left
HOLDS_BACK = 1.25  # times the answer's chance
ROW = 34
CAVEAT = "Links alone are not enough for an answer: MLPs do much of the work."
CAVEAT_AGAINST = "Only links are shown. MLPs may work against the answer too."


def is_against(frame: Frame) -> bool:
    return frame.state.of(AnswerChoices).against


def drawn(frame: Frame, result: AnswerResult) -> tuple[Link, ...]:
    links, count = result.found.links if result.found else (), frame.state.of(AnswerChoices).count
    if count is None and result.checks and result.is_checked:
        changes = result.checks.together - result.checks.together[0]
        gains = changes if is_against(frame) else -changes
        count = max(USUAL, int(np.argmax(gains >= MOST_OF_IT * gains.max())))
    return links[: count or USUAL]


def link_words(frame: Frame, link: Link) -> str:
    query, key = (quoted(as_words(frame.a)[n]) for n in link[2:])
    return f"{query} looks at {'the earlier ' * (query == key)}{key}"


def said(frame: Frame, result: AnswerResult) -> Statement:
    count, checks, chance = (
        len(drawn(frame, result)),
        result.checks,
        chance_sentence(frame, result.asked),
    )
    if result.found and result.is_checked and not count:
        side = "against" if is_against(frame) else "for"
        return Statement(
            f"No link seems to work {side} {quoted(result.asked.target_label)}.", chance
        )
    if (
        checks
        and not np.isnan(checks.together[count])
        and (headline := _headline(frame, result, checks, count))
    ):
        return Statement(headline, _detail(frame, result, checks, count))
    if Task.VIEW in frame.stopped:
        what = "check the links" if result.found else "find the links"
        seconds = duration(frame.plan.seconds[Task.VIEW])
        return Statement(f"Press Start to {what}.", f"{chance} That takes about {seconds}.")
    if Task.MEANS in frame.plan.left:
        return Statement("Measuring each head's mean first. That is done once for a model.", chance)
    return Statement("Muting the links, to check them…" if checks else "Finding the links…", chance)


def _headline(frame: Frame, result: AnswerResult, checks: Checks, count: int) -> str:
    """Returns what the runs show, or "" if more of them are needed to tell."""
    assert result.found
    target, start, links = quoted(result.asked.target_label), checks.together[0], result.found.links
    these = f"These {count} links" if count > 1 else "This link"
    if is_against(frame):
        if checks.together[count] >= min(HOLDS_BACK * start, (1 + start) / 2):
            return f"{these} {'work' if count > 1 else 'works'} against {target}."
        return f"{these} {'do' if count > 1 else 'does'} little against {target}."
    alone = checks.alone[:count]
    best, deciding = (
        link_words(frame, links[int(alone.argmin())]),
        int((alone <= DECIDES * start).sum()),
    )
    if deciding == 1:
        return f"{target} depends on one link: {best}."
    if deciding:
        return f"{target} needs each of {deciding} links, most of all this one: {best}."
    if checks.together[count] <= MATTERS * start:
        if count == 1:
            return f"{target} loses at least half its chance without one link: {best}."
        return f"{count} links share the work for {target}. None decides it alone."
    if not result.is_checked:
        return ""
    if len(enough := np.flatnonzero(checks.together[count:] <= MATTERS * start)):
        return f"It takes {count + enough[0]} of the links to halve the chance of {target}."
    left = fine_percent(checks.together[-1])
    return (
        f"No few links decide {target}: with all {len(links)} that we found muted, it has {left}."
    )


def _detail(frame: Frame, result: AnswerResult, checks: Checks, count: int) -> str:
    assert result.found
    (start, now), asked = map(fine_percent, checks.together[[0, count]]), result.asked
    least, among = float(checks.alone[:count].min()), f"out of {result.found.choices:,}"
    all_of = f"all {count} drawn here" if count > 1 else "the one drawn here"
    sentence = f"Mute {all_of}, {among}, and its chance goes from {start} to {now}."
    if count > 1 and least <= DECIDES * checks.together[0] and not is_against(frame):
        sentence = f"Mute that link, and its chance goes from {start} to {fine_percent(least)}. "
        sentence += f"Mute {all_of}, {among}, and it is {now}."
    brightest = f"the {count} brightest" if count > 1 else "the brightest"
    control = fine_percent(checks.brightest[count])
    sentence += f" Mute {brightest} (by weight) instead, and it is {control}."
    if asked.rival:
        both = f"{quoted(asked.target_label)} and {quoted(asked.rival_label)}"
        sentence += (
            f" These chances count only {'these' if asked.has_set else 'two words'}: {both}."
        )
    sentence += f" This is {'model' if frame.other else 'text'} A." * (frame.b is not None)
    return sentence + " Your own masks are in place." * bool(frame.masks)


def _alone(result: AnswerResult, number: int) -> str:
    """Returns the answer's chance without one link, as in “50.0% → 4.0%”, or "" until known."""
    if not result.checks or np.isnan(after := result.checks.alone[number]):
        return ""
    return f"{fine_percent(result.checks.together[0])} → {fine_percent(after)}"


def _where(result: AnswerResult, number: int) -> str:
    assert result.found
    weight = whole_percent(result.found.weights[number])
    return f"{head_words(result.found.links[number][:2])}; weight {weight}"


def arrows(frame: Frame, result: AnswerResult) -> ArrowsData:
    links, checks, asked = drawn(frame, result), result.checks, result.asked

    def strength(number: int) -> float | None:
        if not checks or np.isnan(after := checks.alone[number]):
            return None
        before = checks.together[0]
        low, high = (before, after) if is_against(frame) else (after, before)
        return max(0.0, float(1 - low / (high or 1)))

    def describe(number: int) -> str:
        alone = _alone(result, number) or "not measured yet"
        return f"{link_words(frame, links[number])}\n{_where(result, number)}\nmuted alone: {alone}"

    flag = f"{bare(asked.target_label)}  {fine_percent(asked.chance)}"
    if asked.rival:
        flag = f"{bare(asked.target_label)}, not {bare(asked.rival_label)}"
    return ArrowsData(
        labels=as_words(frame.a)[: asked.position + 1],
        layers=frame.opened.config.layers,
        arrows=[Arrow(x[0], *x[2:], head_name(x[:2]), strength(n)) for n, x in enumerate(links)],
        answer=flag,
        ink="negative" if is_against(frame) else "attention",
        describe=describe,
    )


def columns(frame: Frame, result: AnswerResult) -> list[Column]:
    links = drawn(frame, result)
    names = [f"{link_words(frame, link)}\n{_where(result, n)}" for n, link in enumerate(links)]
    effects = [_alone(result, n) or "…" for n in range(len(links))]
    width = max((text_width(each, Face.SMALL) for each in effects), default=0) + 2
    return [Texts(names, share=1), Texts(effects, face=Face.SMALL, width=width, align=RIGHT)]


def curves(frame: Frame, result: AnswerResult) -> CurvesData | None:
    """Returns the answer's chance as more links are muted, beside that with the brightest."""
    if not (checks := result.checks) or len(checks.together) < 2:
        return None
    own = Curve("these links", checks.together, "negative" if is_against(frame) else "attention")
    control = Curve("the brightest links", checks.brightest, "muted", dashed=True)
    top = max(float(np.nanmax([checks.together, checks.brightest])), 1e-6)
    count, steps = len(drawn(frame, result)), [str(n) for n in range(len(checks.together))]

    def describe(n: int) -> str:
        if np.isnan(checks.together[n]):
            return f"{n} muted: not measured yet"
        ours, theirs = fine_percent(checks.together[n]), fine_percent(checks.brightest[n])
        return f"{n} of these muted: {ours}\nthe {n} brightest muted: {theirs}"

    plot = Plot(f"{count} from the list", [own, control], top, percent)
    return CurvesData(steps, [plot], count, count, frozenset(), describe)


def meaning_words(frame: Frame, result: AnswerResult) -> str:
    """Returns what the chosen link looks for and what it writes."""
    assert result.chosen
    (*head, query, key), meaning = result.chosen, result.meaning
    start = f"In {head_words((head[0], head[1]))}, {link_words(frame, result.chosen)}."
    if not meaning:
        if (seconds := frame.plan.seconds.get(Task.LINK_WORDS)) is None:
            return f"{start} Trying words…"
        return f"{start} Trying words on it takes about {duration(seconds)}: press Resume, below."
    looks = in_words(frame, meaning.looks_for, key)
    passes = f"a value most like that of {examples(frame, meaning.value_is_like)}"
    if meaning.value_is_empty or not meaning.value_is_like:
        passes = (
            "a nearly empty value" if meaning.value_is_empty else "a value unlike any that we tried"
        )
    direct = effect_sentence("it", meaning.writes) if query == result.asked.position else ""
    later = ", for later layers to read" * (head[0] < frame.opened.config.layers - 1)
    into = quoted(as_words(frame.a)[query])
    writes = direct or f"Into {into} it writes {passes}{later}."
    return f"{start} It looks for: {looks[0].lower()}{looks[1:]}. {writes}"
