"""Finds where the chosen head matters, or its strongest links, by searching many sentences."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.models.analysis.one_head.corpus import Corpus, dropped_remark
from headscope.models.analysis.one_head.evidence import ExampleLink, strongest_of
from headscope.models.analysis.one_head.search import KEPT, strongest_links
from headscope.models.analysis.passages.passage import Passage


class EvidenceResult(NamedTuple):
    """What the search has found for the chosen head so far. Only the listing's own is filled."""

    listing: Listing  # a hand-wired model makes no predictions, so it always lists its links
    is_complete: bool
    remarks: tuple[str, ...]
    passages: tuple[Passage, ...] = ()
    links: tuple[ExampleLink, ...] = ()


def compute(inputs: Inputs) -> EvidenceResult:
    model = inputs.text_run.trace.model
    state = inputs.state
    choices = state.of(EvidenceChoices)
    remark = inputs.cache.cached(dropped_remark, model, choices.text)
    remarks = (remark,) if remark else ()
    if choices.listing is Listing.MATTERS and model.metadata.trained:
        passages, is_complete = inputs.passage_jobs.of_head(state.head, Task.VIEW, choices.text)
        return EvidenceResult(Listing.MATTERS, is_complete, remarks, passages=passages)

    uses_start_token = state.start_token
    if uses_start_token is None:
        uses_start_token = model.metadata.needs_start_token
    texts = (choices.text,) if choices.text else tuple(model.cache.reference.texts)
    corpus = Corpus(texts, uses_start_token)
    job = inputs.scheduler.ask(Task.VIEW, strongest_links, model, corpus, KEPT)
    links: tuple[ExampleLink, ...] = ()
    if job.partial_result is not None:
        links = inputs.cache.cached(strongest_of, model, corpus, job.partial_result, state.head)
    return EvidenceResult(Listing.STRONGEST, job.result is not None, remarks, links=links)


COMPUTATION: Computation[EvidenceResult] = Computation.at_once(compute)
