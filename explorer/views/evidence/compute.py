"""Computes the chosen head's evidence, by searching many sentences."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.language import Message
from headscope.models.analysis.one_head.evidence import Evidence, evidence_of
from headscope.models.analysis.one_head.pieces import Corpus
from headscope.models.analysis.one_head.search import search
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import dropped_sentence


class EvidenceResult(NamedTuple):
    """What the search has found for the chosen head, and whether it is finished."""

    evidence: Evidence | None  # what has been found so far
    whole: bool
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> EvidenceResult:
    model = inputs.text_run.trace.model
    own = inputs.state.of(EvidenceChoices).text
    start = inputs.state.start_token
    texts = (own,) if own else tuple(model.cache.reference.texts)
    corpus = Corpus(texts, model.about.wants_start if start is None else start)
    remarks = inputs.lasting.cached(_dropped, model, own)
    unfitted = inputs.cursor and inputs.cursor.is_passing and not inputs.measures.rules.result
    ruled = not (model.about.designs or unfitted)
    needs = [inputs.measures.rules] if ruled else []
    job = inputs.scheduler.ask(Task.VIEW, search, model, corpus, ruled, needs=needs)
    if job.so_far is None:
        return EvidenceResult(None, False, remarks)
    evidence = inputs.lasting.cached(evidence_of, model, corpus, job.so_far, inputs.state.head)
    return EvidenceResult(evidence, job.result is not None, remarks)


def _dropped(model: LoadedModel, text: str) -> tuple[str, ...]:
    characters = model.tokenizer.dropped(text)
    return (dropped_sentence(characters, Message("the searched text")),) if characters else ()


COMPUTATION: Computation[EvidenceResult] = Computation.at_once(compute)
