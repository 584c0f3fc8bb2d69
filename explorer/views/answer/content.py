"""The view's text and charts, for the screen and for figures.

Every probability is measured by a real run, and none is an estimate.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.finding import Statement, format_duration
from headscope.explorer.panels.question import probability_sentence
from headscope.explorer.panels.words import (
    as_words,
    bare_label,
    fine_percent,
    head_words,
    quoted,
    quoted_apart,
    quoted_at,
    short_head_name,
)
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.language import Message, join_sentences, join_with_and, tr
from headscope.models.core.scoring import MIN_WEIGHT
from headscope.models.heads import Link
from headscope.widgets.base.paint import RIGHT, text_width
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.arrows_figure import Arrow, ArrowsData
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.curves_figure import Curve, CurvesData, Plot

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.answer.compute import AnswerResult
    from headscope.models.analysis.attribution.explanation import LinkAblations

DEFAULT_LINK_COUNT = 6  # until the checks say how many it takes
# Thresholds on the answer's probability with links muted, as multiples of its unmuted probability.
DECISIVE_RATIO = 0.25  # at or under this, one link decides the answer
IMPORTANT_RATIO = 0.5  # at or under this, the links matter together
SUPPRESSING_RATIO = 1.25  # at or over this, the links were holding the answer back
ROW_HEIGHT = 34
LIST_TITLE = Message("Each link, muted alone")
CURVES_TITLE = Message("The chance, as more links are muted")
CAVEAT = Message("Links alone are not enough for an answer: MLPs do much of the work.")
CAVEAT_AGAINST = Message("Only links are shown. MLPs may work against the answer too.")


def is_against(frame: Frame) -> bool:
    """Whether the links are those that work against the answer."""
    return frame.state.of(AnswerChoices).against


def drawn_links(frame: Frame, result: AnswerResult) -> tuple[Link, ...]:
    """Returns as many links as the user asked for, or else enough to make most of the effect."""
    links = result.explanation.links if result.explanation else ()
    count = frame.state.of(AnswerChoices).count
    if count is None and result.checks and result.is_checked:
        count = result.checks.n_leading(against=is_against(frame))
    return links[: count or DEFAULT_LINK_COUNT]


def link_text(frame: Frame, link: Link) -> str:
    _, _, query_position, key_position = link
    query = quoted_at(frame.a, query_position)
    key = quoted_at(frame.a, key_position)
    if query == key:
        return tr("{query} looks at the earlier {key}", query=query, key=key)
    return tr("{query} looks at {key}", query=query, key=key)


def statement(frame: Frame, result: AnswerResult) -> Statement:
    count = len(drawn_links(frame, result))
    checks = result.checks
    prob_text = probability_sentence(frame, result.question)
    if result.explanation and result.is_checked and not count:
        target = quoted(result.question.target_label)
        if is_against(frame):
            return Statement(
                tr("No link seems to work against {answer}.", answer=target), prob_text
            )
        return Statement(tr("No link seems to work for {answer}.", answer=target), prob_text)
    if source_statement := _source_statement(frame, result):
        return source_statement
    if checks and not np.isnan(checks.together[count]):
        headline = _headline(frame, result, checks, count)
        if headline:
            return Statement(headline, _detail(frame, result, checks, count))
    if Task.VIEW in frame.stopped:
        prompt = (
            tr("Press Start to check the links.")
            if result.explanation
            else tr("Press Start to find the links.")
        )
        time_text = tr(
            "That takes about {duration}.", duration=format_duration(frame.plan.seconds[Task.VIEW])
        )
        return Statement(prompt, join_sentences(prob_text, time_text))
    if Task.MEANS in frame.plan.left:
        return Statement(
            tr("Measuring each head's mean first. That is done once for a model."), prob_text
        )
    return Statement(
        tr("Muting the links, to check them…") if checks else tr("Finding the links…"), prob_text
    )


def _source_statement(frame: Frame, result: AnswerResult) -> Statement | None:
    """Names the word that the answer mostly comes from, unless one link alone decides it."""
    source = result.source
    checks = result.checks
    if source is None or checks is None:
        return None
    baseline = float(checks.together[0])
    if source.prob > IMPORTANT_RATIO * baseline or checks.alone.min() <= DECISIVE_RATIO * baseline:
        return None
    answer = quoted(result.question.target_label)
    word = quoted_at(frame.a, source.key)
    n_heads = len({link[:2] for link in source.links})
    if n_heads == 1:
        headline = tr(
            "{answer} comes mostly from {word}, through one head.", answer=answer, word=word
        )
    else:
        headline = tr(
            "{answer} comes mostly from {word}, through {count} heads.",
            answer=answer,
            word=word,
            count=n_heads,
        )
    detail = tr(
        "Mute those {count} links from {word} together, and its chance goes from {start} to {now}.",
        count=len(source.links),
        word=word,
        start=fine_percent(baseline),
        now=fine_percent(source.prob),
    )
    drawn = drawn_links(frame, result)
    of_drawn = _detail(frame, result, checks, len(drawn))
    is_same = set(drawn) == set(source.links)
    return Statement(headline, of_drawn if is_same else join_sentences(detail, of_drawn))


def _headline(frame: Frame, result: AnswerResult, checks: LinkAblations, count: int) -> str:
    """Returns what the runs show, or "" if more of them are needed to tell."""
    assert result.explanation
    target = quoted(result.question.target_label)
    baseline = checks.together[0]
    links = result.explanation.links
    if is_against(frame):
        threshold = min(SUPPRESSING_RATIO * baseline, (1 + baseline) / 2)
        is_suppressing = checks.together[count] >= threshold
        if count == 1:
            return (
                tr("This link works against {answer}.", answer=target)
                if is_suppressing
                else tr("This link does little against {answer}.", answer=target)
            )
        return (
            tr("These {count} links work against {answer}.", count=count, answer=target)
            if is_suppressing
            else tr("These {count} links do little against {answer}.", count=count, answer=target)
        )
    probs_muted_alone = checks.alone[:count]
    strongest = link_text(frame, links[int(probs_muted_alone.argmin())])
    n_decisive = int((probs_muted_alone <= DECISIVE_RATIO * baseline).sum())
    if n_decisive == 1:
        return tr("{answer} depends on one link: {link}.", answer=target, link=strongest)
    if n_decisive:
        return tr(
            "{answer} needs each of {count} links, most of all this one: {link}.",
            answer=target,
            count=n_decisive,
            link=strongest,
        )
    if checks.together[count] <= IMPORTANT_RATIO * baseline:
        n_sharing = int(np.count_nonzero(checks.contributions[:count]))
        if n_sharing == 1 and probs_muted_alone.min() <= IMPORTANT_RATIO * baseline:
            return tr(
                "{answer} loses at least half its chance without one link: {link}.",
                answer=target,
                link=strongest,
            )
        return tr(
            "{count} links share the work for {answer}. None decides it alone.",
            count=max(n_sharing, 2),
            answer=target,
        )
    if not result.is_checked:
        return ""
    # The numbers of further links with which the probability is halved.
    extra_counts = np.flatnonzero(checks.together[count:] <= IMPORTANT_RATIO * baseline)
    if len(extra_counts):
        return tr(
            "It takes {count} of the links to halve the chance of {answer}.",
            count=count + extra_counts[0],
            answer=target,
        )
    return tr(
        "No few links decide {answer}: with all {count} that we found muted, it has {left}.",
        answer=target,
        count=len(links),
        left=fine_percent(checks.together[-1]),
    )


def _detail(frame: Frame, result: AnswerResult, checks: LinkAblations, count: int) -> str:
    """Returns the measured probabilities behind the headline, and those of the control."""
    assert result.explanation
    baseline = fine_percent(checks.together[0])
    all_muted = fine_percent(checks.together[count])
    question = result.question
    lowest_prob = float(checks.alone[:count].min())
    total = result.explanation.choices
    control = fine_percent(checks.highest_attention[count])
    if count == 1:
        parts = [
            tr(
                "Mute the one drawn here, out of {total:,}, and its chance goes from {start} to "
                "{now}.",
                total=total,
                start=baseline,
                now=all_muted,
            ),
            tr("Mute the link with the most weight instead, and it is {control}.", control=control),
        ]
    else:
        muting_text = tr(
            "Mute all {count} drawn here, out of {total:,}, and its chance goes from {start} to "
            "{now}.",
            count=count,
            total=total,
            start=baseline,
            now=all_muted,
        )
        if lowest_prob <= DECISIVE_RATIO * checks.together[0] and not is_against(frame):
            muting_text = tr(
                "Mute that link, and its chance goes from {start} to {least}. Mute all {count} "
                "drawn here, out of {total:,}, and it is {now}.",
                start=baseline,
                least=fine_percent(lowest_prob),
                count=count,
                total=total,
                now=all_muted,
            )
        parts = [
            muting_text,
            tr(
                "Mute the {count} with the most weight instead, and it is {control}.",
                count=count,
                control=control,
            ),
        ]
    if question.rival:
        answers = join_with_and(quoted_apart(question.target_label, question.rival_label))
        parts.append(tr("These chances count only these: {both}.", both=answers))
    if any(len(ids) > 1 for ids in question.target + question.rival):
        parts.append(tr("They are of the whole answer. Only links within your text are listed."))
    if frame.b is not None:
        parts.append(tr("This is model A.") if frame.other else tr("This is text A."))
    if frame.masks:
        parts.append(tr("Your own masks are in place."))
    return join_sentences(*parts)


def _muted_alone_text(result: AnswerResult, index: int) -> str:
    """Returns the effect of muting one link, as in “50.0% → 4.0%”, or "" until it is measured."""
    checks = result.checks
    if not checks or np.isnan(checks.alone[index]):
        return ""
    return f"{fine_percent(checks.together[0])} → {fine_percent(checks.alone[index])}"


def _head_and_weight_text(result: AnswerResult, index: int) -> str:
    assert result.explanation
    layer, head, _, _ = result.explanation.links[index]
    weight = whole_percent(result.explanation.weights[index])
    return tr("{head}; weight {weight}", head=head_words((layer, head)), weight=weight)


def arrows_data(frame: Frame, result: AnswerResult) -> ArrowsData:
    links = drawn_links(frame, result)
    checks = result.checks
    question = result.question

    def strength(index: int) -> float | None:
        if not checks or np.isnan(checks.alone[index]):
            return None
        before = checks.together[0]
        after = checks.alone[index]
        ratio = before / (after or 1) if is_against(frame) else after / (before or 1)
        return max(0.0, float(1 - ratio))

    def describe(index: int) -> str:
        effect = _muted_alone_text(result, index) or tr("not measured yet")
        return tr(
            "{link}\n{where}\nmuted alone: {alone}",
            link=link_text(frame, links[index]),
            where=_head_and_weight_text(result, index),
            alone=effect,
        )

    answer_label = f"{bare_label(question.target_label)}  {fine_percent(question.target_prob)}"
    if question.rival:
        answer_label = tr(
            "{answer}, not {rival}",
            answer=bare_label(question.target_label),
            rival=bare_label(question.rival_label),
        )
    return ArrowsData(
        labels=as_words(frame.a)[: question.position + 1],
        layers=frame.model_info.config.n_layers,
        arrows=[
            Arrow(layer, query, key, short_head_name((layer, head)), strength(index))
            for index, (layer, head, query, key) in enumerate(links)
        ],
        answer=answer_label,
        ink="negative" if is_against(frame) else "attention",
        describe=describe,
    )


def columns(frame: Frame, result: AnswerResult) -> list[Column]:
    links = drawn_links(frame, result)
    names = [
        f"{link_text(frame, link)}\n{_head_and_weight_text(result, index)}"
        for index, link in enumerate(links)
    ]
    effects = [_muted_alone_text(result, index) or "…" for index in range(len(links))]
    width = max((text_width(effect, Face.SMALL) for effect in effects), default=0) + 2
    return [Texts(names, share=1), Texts(effects, face=Face.SMALL, width=width, align=RIGHT)]


def curves_data(frame: Frame, result: AnswerResult) -> CurvesData | None:
    """Returns the answer's probability as more links are muted, and a control.

    The control mutes as many links, but takes those with the highest attention weights.
    """
    checks = result.checks
    if not checks or len(checks.together) < 2:
        return None
    main_curve = Curve(
        tr("these links"), checks.together, "negative" if is_against(frame) else "attention"
    )
    control_curve = Curve(
        tr("those with most weight"), checks.highest_attention, "muted", dashed=True
    )
    y_max = max(float(np.nanmax([checks.together, checks.highest_attention])), MIN_WEIGHT)
    count = len(drawn_links(frame, result))
    step_labels = [str(n_muted) for n_muted in range(len(checks.together))]

    def describe(n_muted: int) -> str:
        if np.isnan(checks.together[n_muted]):
            return tr("{number} muted: not measured yet", number=n_muted)
        return tr(
            "{number} of these muted: {ours}\nthe {number} with most weight muted: {theirs}",
            number=n_muted,
            ours=fine_percent(checks.together[n_muted]),
            theirs=fine_percent(checks.highest_attention[n_muted]),
        )

    plot = Plot(
        tr("{count} from the list", count=count), [main_curve, control_curve], y_max, fine_percent
    )
    return CurvesData(step_labels, [plot], count, count, frozenset(), describe)


def chosen_link_description(frame: Frame, link: Link) -> str:
    layer, head, _, _ = link
    return tr("In {head}, {link}.", head=head_words((layer, head)), link=link_text(frame, link))
