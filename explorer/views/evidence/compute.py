"""Computes the chosen head's evidence, by searching many sentences."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.language import Message
from headscope.models.analysis.one_head.corpus import Corpus
from headscope.models.analysis.one_head.evidence import Evidence, evidence_of
from headscope.models.analysis.one_head.search import search_corpus
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import dropped_sentence


class EvidenceResult(NamedTuple):
    """What the search has found for the chosen head, and whether it is finished."""

    evidence: Evidence | None  # what has been found so far
    is_complete: bool
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> EvidenceResult:
    model = inputs.text_run.trace.model
    user_text = inputs.state.of(EvidenceChoices).text
    uses_start_token = inputs.state.start_token
    if uses_start_token is None:
        uses_start_token = model.metadata.needs_start_token
    texts = (user_text,) if user_text else tuple(model.cache.reference.texts)
    corpus = Corpus(texts, uses_start_token)
    remarks = inputs.cache.cached(_dropped_character_remarks, model, user_text)
    is_step_without_rules = (
        inputs.cursor and inputs.cursor.is_passing and not inputs.reference_jobs.rules.result
    )
    uses_rules = not (model.metadata.designs or is_step_without_rules)
    needs = [inputs.reference_jobs.rules] if uses_rules else []
    job = inputs.scheduler.ask(Task.VIEW, search_corpus, model, corpus, uses_rules, needs=needs)
    if job.partial_result is None:
        return EvidenceResult(None, is_complete=False, remarks=remarks)
    evidence = inputs.cache.cached(
        evidence_of, model, corpus, job.partial_result, inputs.state.head
    )
    return EvidenceResult(evidence, is_complete=job.result is not None, remarks=remarks)


def _dropped_character_remarks(model: LoadedModel, text: str) -> tuple[str, ...]:
    characters = model.tokenizer.dropped_characters(text)
    return (dropped_sentence(characters, Message("the searched text")),) if characters else ()


COMPUTATION: Computation[EvidenceResult] = Computation.at_once(compute)
