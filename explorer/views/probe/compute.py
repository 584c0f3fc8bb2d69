"""Computes the attention weight that other words would get at each earlier position."""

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
from headscope.models.tokenizers.answer_syntax import spellings
from headscope.models.word_kinds import OWN, SAME, WordsByKind

MAX_ADDED_WORDS = 40


class ProbeResult(NamedTuple):
    """The weight that each word gets at each position, with the words' kinds."""

    probe: what_and_where.Probe
    kinds: WordsByKind
    is_english: bool
    rejected_words: list[str]  # added words that are not one token
    seconds: float


def compute(inputs: Inputs) -> ProbeResult | NoResult:
    trace = inputs.text_run.trace
    head = inputs.state.head
    position = inputs.position
    try:
        key_positions = what_and_where.places_before(trace, head, position)
    except HeadscopeError as error:
        return NoResult(str(error), Message("There is no place to try a word in."))
    added_ids, rejected_words = _tokenize_added_words(
        trace.model, inputs.state.of(ProbeChoices).words
    )
    default_words = inputs.cache.cached(word_list, trace.model)
    kinds = {**default_words.kinds, SAME: (trace.tokens.ids[position],)}
    if added_ids:
        kinds[OWN] = tuple(added_ids)
    token_ids = WordList(kinds).ids
    seconds = what_and_where.probe_seconds(trace, head, position, len(token_ids))
    job = inputs.job(what_and_where.probe_work, trace, head, position, token_ids, seconds=seconds)
    probe = job.partial_result or what_and_where.Probe.empty(token_ids, key_positions)
    return ProbeResult(probe, kinds, default_words.is_english, rejected_words, seconds)


def _tokenize_added_words(model: LoadedModel, typed: str) -> tuple[list[int], list[str]]:
    """Returns the ids of the typed words that are one token each, and the other words."""
    added_ids = []
    rejected_words = []
    for word in typed.split()[:MAX_ADDED_WORDS]:
        try:
            added_ids.append(token_id(model, _spell_as_word(word)))
        except HeadscopeError:
            rejected_words.append(word)
    return added_ids, rejected_words


def _spell_as_word(typed: str) -> str:
    """Spells a typed word with a space in front, unless it is punctuation or East Asian."""
    needs_space = typed[0].isalnum() and east_asian_width(typed[0]) not in "WF"
    options = spellings(typed)  # the first has the space, if any does
    return options[0] if needs_space else options[-1]


COMPUTATION: Computation[ProbeResult] = Computation.at_once(compute)
