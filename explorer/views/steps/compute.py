"""Computes the vectors at both ends of the chosen link at once, and its table in a pause."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_rows import ChosenLink, LinkTable
from headscope.explorer.compute.link_table import chosen_link, link_table
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Fold
from headscope.explorer.views.steps.choices import StepsChoices, open_fold
from headscope.models.analysis.one_head.vectors import InputVectors, input_vectors
from headscope.models.heads import Head


class StepsResult(NamedTuple):
    """The chosen link, the vectors at its two ends, and its tables of words."""

    link: ChosenLink  # the start token's is to itself
    ends: tuple[InputVectors, InputVectors]  # of the query's token, and of the key's
    table: LinkTable | None  # the start token has none
    query_table: LinkTable | None  # only while its fold is open


def compute(inputs: Inputs) -> StepsResult:
    state = inputs.state
    link = chosen_link(inputs)
    typed = state.of(StepsChoices).words
    table = None
    query_table = None
    if link:
        if open_fold(state) is Fold.QUERY:
            query_table = link_table(inputs, link, link.query, typed, Task.VIEW)
        task = Task.LINK_WORDS if state.view.is_fold else Task.VIEW
        table = link_table(inputs, link, link.key, typed, task)
    link = link or ChosenLink(inputs.position, inputs.position)
    ends = inputs.text_run.cached(_ends, inputs.text_run, state.head, link)
    return StepsResult(link, ends, table, query_table)


def _ends(text_run: TextRun, head: Head, link: ChosenLink) -> tuple[InputVectors, InputVectors]:
    trace = text_run.trace
    arrays = text_run.head_arrays(head)
    query_end, key_end = (input_vectors(trace, head, arrays, position) for position in link)
    return query_end, key_end


COMPUTATION: Computation[StepsResult] = Computation.at_once(compute, is_early=True)
