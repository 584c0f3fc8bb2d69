"""Finds the links behind the answer, checks them by real runs, and probes the chosen link."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_rows import ChosenLink, LinkTable
from headscope.explorer.compute.link_table import link_table
from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.answer.choices import MAX_LINKS, AnswerChoices
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.language import Message
from headscope.models.analysis.attribution import explanation
from headscope.models.analysis.attribution.explanation import Explanation, LinkAblations, Source
from headscope.models.analysis.attribution.links import check_explainable
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Link

SEARCH_ROUNDS = 4  # how many rounds the search takes to find MAX_LINKS links


class AnswerResult(NamedTuple):
    """The links and the runs that check them. Either may still be incomplete."""

    question: ResolvedQuestion
    explanation: Explanation | None
    checks: LinkAblations | None
    is_checked: bool
    chosen_link: Link | None  # the link of the chosen head and tokens, if the search found it
    table: LinkTable | None  # what the chosen link looks for and writes
    source: Source | None = None  # the word that several links read, once the checks are done


def compute(inputs: Inputs) -> AnswerResult | NoResult:
    question = inputs.question
    trace = inputs.a.trace
    assert question
    if isinstance(question, NoResult):
        return question
    try:
        check_explainable(question.position)
    except HeadscopeError as error:
        return NoResult(str(error), Message("This text is too long to explain."))
    if question.position < 2:
        advice = Message(
            "Links to the first token do not count, since heads rest on it. Ask after a later word."
        )
        return NoResult(
            advice, Message("This early in a text, there is no link between two words.")
        )
    metric = inputs.metric(question)
    against = inputs.state.of(AnswerChoices).against
    seconds = SEARCH_ROUNDS * explanation.round_seconds(trace, metric)
    needs = [inputs.reference_jobs.means]
    search = inputs.job(
        explanation.explain_answer, trace, metric, MAX_LINKS, against, needs=needs, seconds=seconds
    )
    if search.result is None:
        return AnswerResult(
            question,
            search.partial_result,
            checks=None,
            is_checked=False,
            chosen_link=None,
            table=None,
        )
    links = search.result.links
    seconds = explanation.check_seconds(trace, metric, len(links))
    check_job = inputs.job(explanation.ablate_links, trace, metric, links, seconds=seconds)
    source = None
    source_links = explanation.source_links(links, check_job.result) if check_job.result else ()
    if len(source_links) > 1 and not against:
        source = inputs.job(explanation.ablate_source, trace, metric, source_links).result
    chosen_link = None
    if not inputs.state.shows_b:
        selection = (*inputs.state.head, inputs.position, inputs.second)
        chosen_link = next((link for link in links if link == selection), None)
    table = None
    if chosen_link:
        _, _, query, key = chosen_link
        typed = inputs.state.of(StepsChoices).words
        table = link_table(inputs, ChosenLink(query, key), key, typed, Task.VIEW)
    is_checked = check_job.result is not None
    return AnswerResult(
        question, search.result, check_job.partial_result, is_checked, chosen_link, table, source
    )


COMPUTATION: Computation[AnswerResult] = Computation.at_once(compute)
