from typing import NamedTuple

from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.evidence.choices import EvidenceChoices
from headscope.models.analysis.evidence import Evidence, evidence_of
from headscope.models.analysis.search import search
from headscope.models.work import Work


class Searched(NamedTuple):
    evidence: Evidence | None  # so far
    whole: bool


def compute(inputs: Inputs) -> Work[Searched]:
    yield from ()  # what is not quick is a job
    model, own = inputs.scene.trace.model, inputs.state.of(EvidenceChoices).text
    texts = (own,) if own else tuple(model.cache.reference.texts)
    unfitted = inputs.stepper and inputs.stepper.is_passing and not inputs.measures.rules.result
    ruled = not (model.about.wiring or unfitted)
    needs = [inputs.measures.rules] if ruled else []
    job = inputs.scheduler.ask(Task.VIEW, search, model, texts, ruled, needs=needs)
    if job.so_far is None:
        return Searched(None, whole=False)
    evidence = inputs.lasting.keep(evidence_of, model, texts, job.so_far, inputs.state.head)
    return Searched(evidence, whole=job.result is not None)
