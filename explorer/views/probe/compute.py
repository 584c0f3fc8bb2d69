"""Computes the attention weight that the words of a link's table would get at other positions."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.link_rows import ChosenLink
from headscope.explorer.compute.link_table import chosen_link, swap_of, tried_words, typed_words
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.language import Message
from headscope.models.analysis.answer_tokens import token_id
from headscope.models.analysis.one_head import what_and_where
from headscope.models.analysis.one_head.swaps import Swap
from headscope.models.errors import HeadscopeError

MAX_ADDED_WORDS = 40
N_TYPICAL = 5


class ProbeResult(NamedTuple):
    """The weight that each word gets at each position."""

    link: ChosenLink
    probe: what_and_where.Probe  # it has no words until the link's table has rows
    rejected_words: list[str]  # added words that are not one token


def compute(inputs: Inputs) -> ProbeResult | NoResult:
    trace = inputs.text_run.trace
    head = inputs.state.head
    try:
        key_positions = what_and_where.places_before(trace, head, inputs.position)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is no place to try a word in."))
    link = chosen_link(inputs)
    assert link
    typed = inputs.state.of(ProbeChoices).words
    added_ids, rejected_words = _tokenize_added_words(swap_of(inputs, link, link.key), typed)
    probe = what_and_where.Probe.empty((), key_positions)
    tried = tried_words(inputs, link, link.key, Task.VIEW)
    if tried and tried.selectivity:
        typical = tried.typical[:: max(1, len(tried.typical) // N_TYPICAL)][:N_TYPICAL]
        words = tried.own, *tried.shown, trace.tokens.ids[link.query], *typical, *added_ids
        ids = tuple(dict.fromkeys(words))
        job = inputs.job(what_and_where.probe_work, trace, head, link.query, ids)
        probe = job.partial_result or what_and_where.Probe.empty(ids, key_positions)
    return ProbeResult(link, probe, rejected_words)


def _tokenize_added_words(swap: Swap, typed: str) -> tuple[list[int], list[str]]:
    """Returns the ids of the typed words that are one token each, and the other words."""
    added_ids = []
    rejected_words = []
    for word in typed_words(swap, typed)[:MAX_ADDED_WORDS]:
        try:
            added_ids.append(token_id(swap.trace.model, word))
        except HeadscopeError:
            rejected_words.append(word.strip())
    return added_ids, rejected_words


COMPUTATION: Computation[ProbeResult] = Computation.at_once(compute)
