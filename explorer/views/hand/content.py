"""What the view says of the head and its task. Every share is from a real run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.text import where_it_looks
from headscope.explorer.panels.words import quoted
from headscope.explorer.views.hand.choices import GOALS
from headscope.language import Message, listed, sentences, tr, translated
from headscope.models.designs.tasks import ENOUGH, HandTask
from headscope.models.masks import Mode
from headscope.models.tokenizers.labels import START_LABEL
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult, TaskResult
    from headscope.models.training.hand_tasks import Attempt

NOT_WRITTEN = Message("When a model writes, those are not there yet.")
HINTS = {
    HandTask.ANY_ARTICLE: (
        Message(
            "A score is large where a query and a key are large in the same column. In W query, "
            "give “noun” a 4 under “kind”. Which row of W key must answer that?"
        )
    ),
    HandTask.NEAREST_ARTICLE: (
        Message(
            "The nearer article has the larger position. In W key, give the row “position” a 2 "
            "under “place”. Then raise “place” in a noun's query. Too much, and the noun looks at "
            "itself."
        )
    ),
    HandTask.PREVIOUS_WORD: (
        Message(
            "Each key says which place it is in. In W query, the row “2nd” must ask for the "
            "column “1st”, and so on. Softmax needs a large number there, such as 8."
        )
    ),
}


def said(frame: Frame, focus: Focus, result: HandResult) -> Statement:
    notes = [*_on_switches(frame, focus, result), _on_unknown_words(result)]
    if (tried := result.tried) is None or tried.problem:
        headline, weight = where_it_looks(frame, focus)
        smaller = tr("Start from has smaller heads.") if frame.opened.about.built_as else ""
        notes = [weight, *notes, tried.problem if tried else smaller]
        return Statement(tr("{sentence}.", sentence=headline), sentences(*notes))
    unmasked = tr("The task is checked without your masks.") if frame.masks else ""
    job = translated(GOALS[tried.task]).rstrip(".。")
    goal = tr("Task: {job}, with at least {enough:.0%} of its attention.", job=job, enough=ENOUGH)
    added = (x for x in result.words if x.lower() not in (*tried.task.start.words, START_LABEL))
    if tried.task is not HandTask.PREVIOUS_WORD and (word := next(added, None)):
        notes.append(tr("The task checks only its own nouns, and not {word}.", word=quoted(word)))
    return Statement(_verdict(tried), sentences(goal, *notes, unmasked))


def _verdict(tried: TaskResult) -> str:
    if tried.own and not tried.own.passes:
        return tr("Not yet. {fault}", fault=_fault(tried.task, tried.own))
    if tried.misses:
        text = " ".join(tried.misses[0].words)
        fails = (
            tr("It works here, but not in “{text}”.", text=text)
            if tried.own
            else tr("It does not work in “{text}”.", text=text)
        )
        return sentences(fails, _fault(tried.task, tried.misses[0]))
    return tr("It works, on all {count} other sentences.", count=len(tried.others))


def _fault(task: HandTask, attempt: Attempt) -> str:
    """Returns where a word's attention goes, in place of where it should."""
    words = attempt.words
    query = attempt.query
    stray = attempt.stray
    wanted = {
        HandTask.ANY_ARTICLE: tr("articles"),
        HandTask.NEAREST_ARTICLE: tr("the nearest {word}", word=quoted(words[attempt.wanted[0]])),
        HandTask.PREVIOUS_WORD: quoted(words[attempt.wanted[0]]),
    }[task]
    other = quoted(words[stray])
    if stray in (query, -1):
        other = tr("itself") if stray == query else START_LABEL
    elif stray > query:
        other = tr("the later {word}", word=other)
    elif words[stray] == words[attempt.wanted[0]]:
        other = tr("the other {word}", word=other)
    share = whole_percent(min(attempt.share, ENOUGH - 0.01))  # it is never rounded up to enough
    who = quoted(words[query])
    return tr(
        "{who} gives {share} to {wanted}, and {stray_share} to {other}.",
        who=who,
        share=share,
        wanted=wanted,
        stray_share=whole_percent(attempt.stray_share),
        other=other,
    )


def _on_switches(frame: Frame, focus: Focus, result: HandResult) -> list[str]:
    """Returns, for each switch that is off, what that does to the chosen token."""
    at = focus.position
    weights = focus.head.attention[focus.position]
    found = []
    who = quoted(frame.tokens.labels[at])
    if not result.design.causal and at + 1 < len(weights):
        later = whole_percent(weights[at + 1 :].sum())
        found.append(
            tr(
                "{who} gives {later} to later words. {not_written}",
                who=who,
                later=later,
                not_written=NOT_WRITTEN,
            )
        )
    elif not result.design.causal:
        found.append(tr("Each word can see later words. {not_written}", not_written=NOT_WRITTEN))
    is_own = not (frame.row_is_held or frame.head_value is Mode.RULE)
    now = whole_percent(weights.max())
    divided = whole_percent(result.divided)
    if not result.design.scaled and is_own and now != divided:
        root = f"√{len(result.design.key_names)}"
        found.append(
            tr(
                "Dividing by {root} would soften its largest weight, from {now} to {divided}.",
                root=root,
                now=now,
                divided=divided,
            )
        )
    return found


def _on_unknown_words(result: HandResult) -> str:
    unknown = [*dict.fromkeys(x for x in result.words if result.design.row_of(x) is None)]
    names = listed([*map(quoted, unknown[:3]), *[tr("others")] * (len(unknown) > 3)])
    return names and tr(
        "The head does not know {names}. Type a number in a word's row to add it.", names=names
    )
