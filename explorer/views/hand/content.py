"""What the view says of the head and its task. Every share is from a real run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.text import where_it_looks
from headscope.explorer.panels.words import listed, quoted
from headscope.explorer.views.hand.choices import GOALS
from headscope.models.designs.tasks import ENOUGH, HandTask
from headscope.models.masks import Mode
from headscope.models.tokenizers.labels import START_LABEL
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult, TaskResult
    from headscope.models.training.hand_tasks import Attempt

NOT_WRITTEN = "When a model writes, those are not there yet."
HINTS = {
    HandTask.ANY_ARTICLE: (
        "A score is large where a query and a key are large in the same column. In W query, give "
        "“noun” a 4 under “kind”. Which row of W key must answer that?"
    ),
    HandTask.NEAREST_ARTICLE: (
        "The nearer article has the larger position. In W key, give the row “position” a 2 under "
        "“place”. Then raise “place” in a noun's query. Too much, and the noun looks at itself."
    ),
    HandTask.PREVIOUS_WORD: (
        "Each key says which place it is in. In W query, the row “2nd” must ask for the column "
        "“1st”, and so on. Softmax needs a large number there, such as 8."
    ),
}


def said(frame: Frame, focus: Focus, result: HandResult) -> Statement:
    notes = [*_on_switches(frame, focus, result), _on_unknown_words(result)]
    if (tried := result.tried) is None or tried.problem:
        headline, weight = where_it_looks(frame, focus)
        smaller = "Start from has smaller heads." * bool(frame.opened.about.built_as)
        notes = [weight, *notes, tried.problem if tried else smaller]
        return Statement(f"{headline}.", " ".join(filter(None, notes)))
    unmasked = "The task is checked without your masks." * bool(frame.masks)
    goal = f"Task: {GOALS[tried.task].rstrip('.')}, with at least {ENOUGH:.0%} of its attention."
    added = (x for x in result.words if x.lower() not in (*tried.task.start.words, START_LABEL))
    if tried.task is not HandTask.PREVIOUS_WORD and (word := next(added, None)):
        notes.append(f"The task checks only its own nouns, and not {quoted(word)}.")
    return Statement(_verdict(tried), " ".join(filter(None, [goal, *notes, unmasked])))


def _verdict(tried: TaskResult) -> str:
    if tried.own and not tried.own.passes:
        return f"Not yet. {_fault(tried.task, tried.own)}"
    if tried.misses:
        works = "It works here, but not" if tried.own else "It does not work"
        return (
            f"{works} in “{' '.join(tried.misses[0].words)}”. {_fault(tried.task, tried.misses[0])}"
        )
    return f"It works, on all {len(tried.others)} other sentences."


def _fault(task: HandTask, attempt: Attempt) -> str:
    """Returns where a word's attention goes, in place of where it should."""
    words, query, stray = attempt.words, attempt.query, attempt.stray
    wanted = {
        HandTask.ANY_ARTICLE: "articles",
        HandTask.NEAREST_ARTICLE: f"the nearest {quoted(words[attempt.wanted[0]])}",
        HandTask.PREVIOUS_WORD: quoted(words[attempt.wanted[0]]),
    }[task]
    other = quoted(words[stray])
    if stray in (query, -1):
        other = "itself" if stray == query else START_LABEL
    elif stray > query:
        other = f"the later {other}"
    elif words[stray] == words[attempt.wanted[0]]:
        other = f"the other {other}"
    share = whole_percent(min(attempt.share, ENOUGH - 0.01))  # it is never rounded up to enough
    gives = f"{quoted(words[query])} gives {share} to {wanted}"
    return f"{gives}, and {whole_percent(attempt.stray_share)} to {other}."


def _on_switches(frame: Frame, focus: Focus, result: HandResult) -> list[str]:
    """Returns, for each switch that is off, what that does to the chosen token."""
    at, weights, found = focus.position, focus.head.attention[focus.position], []
    who = quoted(frame.tokens.labels[at])
    if not result.design.causal and at + 1 < len(weights):
        later = whole_percent(weights[at + 1 :].sum())
        found.append(f"{who} gives {later} to later words. {NOT_WRITTEN}")
    elif not result.design.causal:
        found.append(f"Each word can see later words. {NOT_WRITTEN}")
    is_own = not (frame.row_is_held or frame.head_value is Mode.RULE)
    now, divided = whole_percent(weights.max()), whole_percent(result.divided)
    if not result.design.scaled and is_own and now != divided:
        root = f"√{len(result.design.key_names)}"
        found.append(
            f"Dividing by {root} would soften its largest weight, from {now} to {divided}."
        )
    return found


def _on_unknown_words(result: HandResult) -> str:
    unknown = [*dict.fromkeys(x for x in result.words if result.design.row_of(x) is None)]
    names = listed([*map(quoted, unknown[:3]), *["others"] * (len(unknown) > 3)])
    return names and f"The head does not know {names}. Type a number in a word's row to add it."
