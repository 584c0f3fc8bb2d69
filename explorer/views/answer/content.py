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
    quoted_apart,
    quoted_at,
)
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.language import Message, listed, sentences, tr, translated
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
DECIDES = 0.25  # the share of the answer's chance that is left
MATTERS = 0.5  # the same
HOLDS_BACK = 1.25  # times the answer's chance
ROW = 34
CAVEAT = Message("Links alone are not enough for an answer: MLPs do much of the work.")
CAVEAT_AGAINST = Message("Only links are shown. MLPs may work against the answer too.")


def is_against(frame: Frame) -> bool:
    return frame.state.of(AnswerChoices).against


def drawn(frame: Frame, result: AnswerResult) -> tuple[Link, ...]:
    links = result.found.links if result.found else ()
    count = frame.state.of(AnswerChoices).count
    if count is None and result.checks and result.is_checked:
        changes = result.checks.together - result.checks.together[0]
        gains = changes if is_against(frame) else -changes
        count = max(USUAL, int(np.argmax(gains >= MOST_OF_IT * gains.max())))
    return links[: count or USUAL]


def link_words(frame: Frame, link: Link) -> str:
    query, key = (quoted_at(frame.a, n) for n in link[2:])
    return (
        tr("{query} looks at the earlier {key}", query=query, key=key)
        if query == key
        else tr("{query} looks at {key}", query=query, key=key)
    )


def said(frame: Frame, result: AnswerResult) -> Statement:
    count = len(drawn(frame, result))
    checks = result.checks
    chance = chance_sentence(frame, result.asked)
    if result.found and result.is_checked and not count:
        target = quoted(result.asked.target_label)
        if is_against(frame):
            return Statement(tr("No link seems to work against {answer}.", answer=target), chance)
        return Statement(tr("No link seems to work for {answer}.", answer=target), chance)
    if (
        checks
        and not np.isnan(checks.together[count])
        and (headline := _headline(frame, result, checks, count))
    ):
        return Statement(headline, _detail(frame, result, checks, count))
    if Task.VIEW in frame.stopped:
        press = (
            tr("Press Start to check the links.")
            if result.found
            else tr("Press Start to find the links.")
        )
        takes = tr("That takes about {duration}.", duration=duration(frame.plan.seconds[Task.VIEW]))
        return Statement(press, sentences(chance, takes))
    if Task.MEANS in frame.plan.left:
        return Statement(
            tr("Measuring each head's mean first. That is done once for a model."), chance
        )
    return Statement(
        tr("Muting the links, to check them…") if checks else tr("Finding the links…"), chance
    )


def _headline(frame: Frame, result: AnswerResult, checks: Checks, count: int) -> str:
    """Returns what the runs show, or "" if more of them are needed to tell."""
    assert result.found
    target = quoted(result.asked.target_label)
    start = checks.together[0]
    links = result.found.links
    if is_against(frame):
        does_much = checks.together[count] >= min(HOLDS_BACK * start, (1 + start) / 2)
        if count == 1:
            return (
                tr("This link works against {answer}.", answer=target)
                if does_much
                else tr("This link does little against {answer}.", answer=target)
            )
        return (
            tr("These {count} links work against {answer}.", count=count, answer=target)
            if does_much
            else tr("These {count} links do little against {answer}.", count=count, answer=target)
        )
    alone = checks.alone[:count]
    best = link_words(frame, links[int(alone.argmin())])
    deciding = int((alone <= DECIDES * start).sum())
    if deciding == 1:
        return tr("{answer} depends on one link: {link}.", answer=target, link=best)
    if deciding:
        return tr(
            "{answer} needs each of {count} links, most of all this one: {link}.",
            answer=target,
            count=deciding,
            link=best,
        )
    if checks.together[count] <= MATTERS * start:
        if count == 1:
            return tr(
                "{answer} loses at least half its chance without one link: {link}.",
                answer=target,
                link=best,
            )
        return tr(
            "{count} links share the work for {answer}. None decides it alone.",
            count=count,
            answer=target,
        )
    if not result.is_checked:
        return ""
    if len(enough := np.flatnonzero(checks.together[count:] <= MATTERS * start)):
        return tr(
            "It takes {count} of the links to halve the chance of {answer}.",
            count=count + enough[0],
            answer=target,
        )
    left = fine_percent(checks.together[-1])
    return tr(
        "No few links decide {answer}: with all {count} that we found muted, it has {left}.",
        answer=target,
        count=len(links),
        left=left,
    )


def _detail(frame: Frame, result: AnswerResult, checks: Checks, count: int) -> str:
    assert result.found
    (start, now) = map(fine_percent, checks.together[[0, count]])
    asked = result.asked
    least = float(checks.alone[:count].min())
    total = result.found.choices
    control = fine_percent(checks.brightest[count])
    if count == 1:
        found = [
            tr(
                "Mute the one drawn here, out of {total:,}, and its chance goes from {start} to "
                "{now}.",
                total=total,
                start=start,
                now=now,
            ),
            tr("Mute the brightest (by weight) instead, and it is {control}.", control=control),
        ]
    else:
        muted = tr(
            "Mute all {count} drawn here, out of {total:,}, and its chance goes from {start} to "
            "{now}.",
            count=count,
            total=total,
            start=start,
            now=now,
        )
        if least <= DECIDES * checks.together[0] and not is_against(frame):
            muted = tr(
                "Mute that link, and its chance goes from {start} to {least}. Mute all {count} "
                "drawn here, out of {total:,}, and it is {now}.",
                start=start,
                least=fine_percent(least),
                count=count,
                total=total,
                now=now,
            )
        found = [
            muted,
            tr(
                "Mute the {count} brightest (by weight) instead, and it is {control}.",
                count=count,
                control=control,
            ),
        ]
    if asked.rival:
        both = listed(quoted_apart(asked.target_label, asked.rival_label))
        found.append(
            tr("These chances count only these: {both}.", both=both)
            if asked.has_set
            else tr("These chances count only two words: {both}.", both=both)
        )
    if frame.b is not None:
        found.append(tr("This is model A.") if frame.other else tr("This is text A."))
    return sentences(*found, tr("Your own masks are in place.") if frame.masks else "")


def _alone(result: AnswerResult, number: int) -> str:
    """Returns the answer's chance without one link, as in “50.0% → 4.0%”, or "" until known."""
    if not result.checks or np.isnan(after := result.checks.alone[number]):
        return ""
    return f"{fine_percent(result.checks.together[0])} → {fine_percent(after)}"


def _where(result: AnswerResult, number: int) -> str:
    assert result.found
    weight = whole_percent(result.found.weights[number])
    return tr(
        "{head}; weight {weight}", head=head_words(result.found.links[number][:2]), weight=weight
    )


def arrows(frame: Frame, result: AnswerResult) -> ArrowsData:
    links = drawn(frame, result)
    checks = result.checks
    asked = result.asked

    def strength(number: int) -> float | None:
        if not checks or np.isnan(after := checks.alone[number]):
            return None
        before = checks.together[0]
        low, high = (before, after) if is_against(frame) else (after, before)
        return max(0.0, float(1 - low / (high or 1)))

    def describe(number: int) -> str:
        alone = _alone(result, number) or tr("not measured yet")
        return tr(
            "{link}\n{where}\nmuted alone: {alone}",
            link=link_words(frame, links[number]),
            where=_where(result, number),
            alone=alone,
        )

    flag = f"{bare(asked.target_label)}  {fine_percent(asked.chance)}"
    if asked.rival:
        flag = tr(
            "{answer}, not {rival}", answer=bare(asked.target_label), rival=bare(asked.rival_label)
        )
    return ArrowsData(
        labels=as_words(frame.a)[: asked.position + 1],
        layers=frame.opened.config.n_layers,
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
    own = Curve(
        tr("these links"), checks.together, "negative" if is_against(frame) else "attention"
    )
    control = Curve(tr("the brightest links"), checks.brightest, "muted", dashed=True)
    top = max(float(np.nanmax([checks.together, checks.brightest])), 1e-6)
    count = len(drawn(frame, result))
    steps = [str(n) for n in range(len(checks.together))]

    def describe(n: int) -> str:
        if np.isnan(checks.together[n]):
            return tr("{number} muted: not measured yet", number=n)
        ours = fine_percent(checks.together[n])
        theirs = fine_percent(checks.brightest[n])
        return tr(
            "{number} of these muted: {ours}\nthe {number} brightest muted: {theirs}",
            number=n,
            ours=ours,
            theirs=theirs,
        )

    plot = Plot(tr("{count} from the list", count=count), [own, control], top, percent)
    return CurvesData(steps, [plot], count, count, frozenset(), describe)


def meaning_words(frame: Frame, result: AnswerResult) -> str:
    """Returns what the chosen link looks for and what it writes."""
    assert result.chosen
    (*head, query, key) = result.chosen
    meaning = result.meaning
    start = tr(
        "In {head}, {link}.",
        head=head_words((head[0], head[1])),
        link=link_words(frame, result.chosen),
    )
    if not meaning:
        if (seconds := frame.plan.seconds.get(Task.LINK_WORDS)) is None:
            return tr("{start} Trying words…", start=start)
        return tr(
            "{start} Trying words on it takes about {duration}: press Resume, below.",
            start=start,
            duration=duration(seconds),
        )
    looks = in_words(frame, meaning.looks_for, key)
    value = tr(
        "a value most like that of {examples}", examples=examples(frame, meaning.value_is_like)
    )
    if meaning.value_is_empty or not meaning.value_is_like:
        value = (
            tr("a nearly empty value")
            if meaning.value_is_empty
            else tr("a value unlike any that we tried")
        )
    into = quoted_at(frame.a, query)
    writes = tr("Into {word} it writes {value}.", word=into, value=value)
    if head[0] < frame.opened.config.n_layers - 1:
        writes = tr(
            "Into {word} it writes {value}, for later layers to read.", word=into, value=value
        )
    if query == result.asked.position:
        changes = Message("What it writes changes the next token's chance: {changes}.")
        writes = effect_sentence(changes, meaning.writes) or writes
    looks = translated(looks)
    kinds = looks[0].lower() + looks[1:]
    return sentences(start, tr("It looks for: {kinds}.", kinds=kinds), writes)
