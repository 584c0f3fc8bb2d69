"""Computes the weight that other words would get in each place."""

from typing import NamedTuple
from unicodedata import east_asian_width

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.language import Message
from headscope.models.analysis.metric import token_id
from headscope.models.analysis.one_head import what_and_where
from headscope.models.analysis.one_head.word_list import WordList, word_list
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.spacing import spellings
from headscope.models.word_kinds import OWN, SAME, WordsByKind

MOST_ADDED = 40


class ProbeResult(NamedTuple):
    """The weight that each word gets in each place, with the words' kinds."""

    probe: what_and_where.Probe
    kinds: WordsByKind
    is_english: bool
    refused: list[str]  # added words that are not one token
    seconds: float


def compute(inputs: Inputs) -> ProbeResult | NoResult:
    trace = inputs.text_run.trace
    head = inputs.state.head
    at = inputs.position
    try:
        places = what_and_where.places_before(trace, head, at)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is no place to try a word in."))
    added, refused = _added(trace.model, inputs.state.of(ProbeChoices).words)
    usual = inputs.lasting.cached(word_list, trace.model)
    kinds = {**usual.kinds, SAME: (trace.tokens.ids[at],)} | ({OWN: tuple(added)} if added else {})
    words = WordList(kinds).ids
    seconds = what_and_where.probe_seconds(trace, head, at, len(words))
    job = inputs.job(what_and_where.probe_work, trace, head, at, words, seconds=seconds)
    probe = job.so_far or what_and_where.Probe.empty(words, places)
    return ProbeResult(probe, kinds, usual.is_english, refused, seconds)


def _added(model: LoadedModel, typed: str) -> tuple[list[int], list[str]]:
    added = []
    refused = []
    for word in typed.split()[:MOST_ADDED]:
        try:
            added.append(token_id(model, _as_a_word(word)))
        except HeadscopeError:
            refused.append(word)
    return added, refused


def _as_a_word(typed: str) -> str:
    """Spells a typed word with a space in front, unless it is punctuation or East Asian."""
    spaced = typed[0].isalnum() and east_asian_width(typed[0]) not in "WF"
    return spellings(typed)[0 if spaced else -1]


COMPUTATION: Computation[ProbeResult] = Computation.at_once(compute)
