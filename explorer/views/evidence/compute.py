from typing import NamedTuple

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.models.analysis.evidence import Evidence, evidence_of
from headscope.models.analysis.pieces import Corpus
from headscope.models.analysis.search import search
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import dropped_sentence
from headscope.models.work import Work


class Searched(NamedTuple):
    evidence: Evidence | None  # so far
    whole: bool
    remarks: tuple[str, ...]


def compute(inputs: Inputs) -> Work[Searched]:
    yield from ()  # what is not quick is a job
    model, own = inputs.scene.trace.model, inputs.state.of(EvidenceChoices).text
    start = inputs.state.start_token
    texts = (own,) if own else tuple(model.cache.reference.texts)
    corpus = Corpus(texts, model.about.wants_start if start is None else start)
    remarks = inputs.lasting.keep(_dropped, model, own)
    unfitted = inputs.stepper and inputs.stepper.is_passing and not inputs.measures.rules.result
    ruled = not (model.about.wiring or unfitted)
    needs = [inputs.measures.rules] if ruled else []
    job = inputs.scheduler.ask(Task.VIEW, search, model, corpus, ruled, needs=needs)
    if job.so_far is None:
        return Searched(None, False, remarks)
    evidence = inputs.lasting.keep(evidence_of, model, corpus, job.so_far, inputs.state.head)
    return Searched(evidence, job.result is not None, remarks)


def _dropped(model: LoadedModel, text: str) -> tuple[str, ...]:
    characters = model.tokenizer.dropped(text)
    return (dropped_sentence(characters, "the searched text"),) if characters else ()
