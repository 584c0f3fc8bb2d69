"""Finds the links behind the answer, checks them by real runs, and tries words on a chosen one."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.answer.choices import MOST, AnswerChoices
from headscope.language import Message
from headscope.models.analysis.attribution import explanation
from headscope.models.analysis.attribution.explanation import Checks, Explanation
from headscope.models.analysis.attribution.links import check_explainable
from headscope.models.analysis.one_head.link_words import LinkMeaning, link_meaning
from headscope.models.analysis.one_head.swaps import Swap
from headscope.models.analysis.one_head.word_list import word_list
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Link

ROUNDS = 4  # that it takes to find the most links


class AnswerResult(NamedTuple):
    """The links and their checks, each as far as it has got."""

    asked: ResolvedQuestion
    found: Explanation | None
    checks: Checks | None
    is_checked: bool
    chosen: Link | None  # the link of the chosen head and tokens, if it is one of those found
    meaning: LinkMeaning | None  # of that link


def compute(inputs: Inputs) -> AnswerResult | NoResult:
    asked = inputs.question
    trace = inputs.a.trace
    assert asked
    if isinstance(asked, NoResult):
        return asked
    try:
        check_explainable(asked.position)
    except HeadscopeError as error:
        return NoResult(str(error), Message("This text is too long to explain."))
    if asked.position < 2:
        why = Message(
            "Links to the first token do not count, since heads rest on it. Ask after a later word."
        )
        return NoResult(why, Message("This early in a text, there is no link between two words."))
    metric = inputs.metric(asked)
    against = inputs.state.of(AnswerChoices).against
    search = inputs.job(
        explanation.explain, trace, metric, MOST, against,
        needs=[inputs.measures.means], seconds=ROUNDS * explanation.round_seconds(trace, metric),
    )  # fmt: skip
    if (found := search.result) is None:
        return AnswerResult(asked, search.so_far, None, False, None, None)
    seconds = explanation.check_seconds(trace, metric, len(found.links))
    checks = inputs.job(explanation.check, trace, metric, found.links, seconds=seconds)
    marked = (*inputs.state.head, inputs.position, inputs.second)
    chosen = next((x for x in found.links if x == marked and not inputs.state.shows_b), None)
    meaning = _meaning(inputs, chosen) if chosen else None
    return AnswerResult(asked, found, checks.so_far, checks.result is not None, chosen, meaning)


def _meaning(inputs: Inputs, link: Link) -> LinkMeaning | None:
    trace = inputs.a.trace
    (layer, head, query, key) = link
    words = inputs.lasting.cached(word_list, trace.model)
    seconds = Swap(trace, (layer, head), key, query).seconds(len(words.ids))
    return inputs.job(link_meaning, trace, link, seconds=seconds, task=Task.LINK_WORDS).result


COMPUTATION: Computation[AnswerResult] = Computation.at_once(compute)
