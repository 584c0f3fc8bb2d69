"""Small causal transformers, opened up. What `__all__` lists is the public interface.

The names load on first use, so the window can import the light modules here without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from headscope.models.errors import HeadscopeError, HeadscopeWarning

if TYPE_CHECKING:
    from headscope.models.analysis.circuits import find_circuit
    from headscope.models.analysis.direct import direct_effects
    from headscope.models.analysis.evidence import head_evidence, head_examples
    from headscope.models.analysis.lens import logit_lens
    from headscope.models.analysis.probes import what_and_where
    from headscope.models.analysis.sources import score_sources
    from headscope.models.analysis.studies import study_pairs
    from headscope.models.analysis.sweeps import ablation_effects, patching_effects
    from headscope.models.runs.model import head_rules
    from headscope.models.sources.loading import load
    from headscope.models.training.run import train_tiny

__all__ = [
    "HeadscopeError",
    "HeadscopeWarning",
    "ablation_effects",
    "direct_effects",
    "find_circuit",
    "head_evidence",
    "head_examples",
    "head_rules",
    "load",
    "logit_lens",
    "patching_effects",
    "score_sources",
    "study_pairs",
    "train_tiny",
    "what_and_where",
]

_HOMES = {
    "ablation_effects": "analysis.sweeps",
    "direct_effects": "analysis.direct",
    "find_circuit": "analysis.circuits",
    "head_evidence": "analysis.evidence",
    "head_examples": "analysis.evidence",
    "head_rules": "runs.model",
    "logit_lens": "analysis.lens",
    "patching_effects": "analysis.sweeps",
    "score_sources": "analysis.sources",
    "study_pairs": "analysis.studies",
    "what_and_where": "analysis.probes",
    "train_tiny": "training.run",
    "load": "sources.loading",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
