"""Loads, runs and analyses small causal transformers. `__all__` lists the public interface.

The names load on first use, so the window can import the light modules here without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from headscope.models.errors import HeadscopeError, HeadscopeWarning

if TYPE_CHECKING:
    from headscope.models.analysis.attribution.direct import direct_effects
    from headscope.models.analysis.attribution.explanation import answer_chance
    from headscope.models.analysis.attribution.knockouts import knockout_chances
    from headscope.models.analysis.attribution.lens import logit_lens
    from headscope.models.analysis.attribution.links import find_links
    from headscope.models.analysis.attribution.score_sources import score_sources
    from headscope.models.analysis.attribution.sweeps import ablation_effects, patching_effects
    from headscope.models.analysis.circuits.circuit import find_circuit
    from headscope.models.analysis.one_head.evidence import head_evidence, head_examples
    from headscope.models.analysis.one_head.link_words import describe_link
    from headscope.models.analysis.one_head.what_and_where import what_and_where
    from headscope.models.analysis.passages.where_it_matters import where_it_matters
    from headscope.models.analysis.studies.study import study_pairs
    from headscope.models.analysis.studies.two_models import compare_models
    from headscope.models.hand import by_hand
    from headscope.models.loading.load import load
    from headscope.models.runs.model import head_rules, head_scores
    from headscope.models.training.run import train_tiny

__all__ = [
    "HeadscopeError",
    "HeadscopeWarning",
    "ablation_effects",
    "answer_chance",
    "by_hand",
    "compare_models",
    "describe_link",
    "direct_effects",
    "find_circuit",
    "find_links",
    "head_evidence",
    "head_examples",
    "head_rules",
    "head_scores",
    "knockout_chances",
    "load",
    "logit_lens",
    "patching_effects",
    "score_sources",
    "study_pairs",
    "train_tiny",
    "what_and_where",
    "where_it_matters",
]

_HOMES = {
    "ablation_effects": "analysis.attribution.sweeps",
    "answer_chance": "analysis.attribution.explanation",
    "by_hand": "hand",
    "compare_models": "analysis.studies.two_models",
    "describe_link": "analysis.one_head.link_words",
    "direct_effects": "analysis.attribution.direct",
    "find_circuit": "analysis.circuits.circuit",
    "find_links": "analysis.attribution.links",
    "head_evidence": "analysis.one_head.evidence",
    "head_examples": "analysis.one_head.evidence",
    "head_rules": "runs.model",
    "head_scores": "runs.model",
    "knockout_chances": "analysis.attribution.knockouts",
    "logit_lens": "analysis.attribution.lens",
    "patching_effects": "analysis.attribution.sweeps",
    "score_sources": "analysis.attribution.score_sources",
    "study_pairs": "analysis.studies.study",
    "what_and_where": "analysis.one_head.what_and_where",
    "where_it_matters": "analysis.passages.where_it_matters",
    "train_tiny": "training.run",
    "load": "loading.load",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
