"""Turns a head's candidates into passages: cuts each short, and measures it by real runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.passages.batches import batches_of
from headscope.models.analysis.passages.candidates import Candidate, can_be_target
from headscope.models.analysis.passages.passage import Passage
from headscope.models.core.network import Activations, Start
from headscope.models.heads import Head
from headscope.models.masks import NO_MASKS, Mode
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

N_TARGETS = 3  # how many of the tokens after a link's query may be its target
LONGEST_LEAD_IN = 16  # tokens before the key
SHORTER_LEAD_INS = (1, 6)  # in the order that they are tried
HOLDS = 0.9  # a shorter passage is taken if it keeps this share of the effect
MIN_EFFECT = 0.02
CLEAR_EFFECT = 0.25  # further rounds of candidates are measured only until one has this
# By the effect's sign: 1 where the head helps its target, and −1 where it works against it.
ROUND_SIZES = {1: 30, -1: 6}
MAX_KEPT = {1: 8, -1: 4}
MAX_WORD_PIECES = 4
PROGRESS = Progress(Message("Switching the head off in each passage"))


class _Trial(NamedTuple):
    """A text that ends with its target, and a link before that."""

    tokens: Tokens
    query: int
    key: int


def measure_passages(
    model: LoadedModel, head: Head, candidates: Sequence[Candidate]
) -> Work[list[Passage]]:
    """Returns the passages in which the head has the effect that was estimated, largest first."""
    by_sign = {sign: [x for x in candidates if sign * x.estimate > 0] for sign in MAX_KEPT}
    found: dict[_Trial, Passage] = {}
    while any(by_sign.values()) and all(abs(x.effect) < CLEAR_EFFECT for x in found.values()):
        for sign, left in by_sign.items():
            found |= yield from _best_trials(model, head, left[: ROUND_SIZES[sign]], sign)
            del left[: ROUND_SIZES[sign]]
    chosen: dict[_Trial, Passage] = {}
    for sign, count in MAX_KEPT.items():
        by_words: dict[tuple[int, int], _Trial] = {}  # a key and a target are shown only once
        for trial in sorted(found, key=lambda trial: -sign * found[trial].effect):
            if sign * found[trial].effect >= MIN_EFFECT:
                by_words.setdefault((trial.tokens.ids[trial.key], trial.tokens.ids[-1]), trial)
        chosen |= {trial: found[trial] for trial in list(by_words.values())[:count]}

    passages = []
    for lead_in in SHORTER_LEAD_INS:
        cuts = {trial: _with_lead_in(model, trial, lead_in) for trial in chosen}
        shorter = {trial: cut for trial, cut in cuts.items() if cut.key < trial.key}
        measured = yield from _measure(model, head, list(shorter.values()))
        for trial, cut in shorter.items():
            if measured[cut].effect / chosen[trial].effect >= HOLDS:
                passages.append(measured[cut])
                del chosen[trial]
    return sorted([*passages, *chosen.values()], key=lambda passage: -abs(passage.effect))


def _best_trials(
    model: LoadedModel, head: Head, candidates: Sequence[Candidate], sign: int
) -> Work[dict[_Trial, Passage]]:
    """Returns each candidate's trial with the largest effect of the estimated sign, if any."""
    # No later layer can carry what the last one writes on to another token.
    n_targets = 1 if head[0] == model.config.n_layers - 1 else N_TARGETS
    groups = [_trials_of(model, candidate, n_targets) for candidate in candidates]
    measured = yield from _measure(model, head, [trial for group in groups for trial in group])
    best = [
        max(group, key=lambda trial: sign * measured[trial].effect) for group in groups if group
    ]
    return {trial: measured[trial] for trial in best if sign * measured[trial].effect > 0}


def _trials_of(model: LoadedModel, candidate: Candidate, n_targets: int) -> list[_Trial]:
    """Returns a trial for each token that may be the candidate's target."""
    whole = _Trial(model.tokenize(candidate.text, None), candidate.query, candidate.key)
    tokens, query, key = _with_lead_in(model, whole, LONGEST_LEAD_IN)
    trials = []
    for target in range(query + 1, min(query + 1 + n_targets, len(tokens))):
        up_to_target = _prefix(model, tokens, target + 1)
        is_visible = can_be_target(model, tokens.ids[target])
        if is_visible and up_to_target and _prefix(model, tokens, target):
            trials.append(_Trial(up_to_target, query, key))
    return trials


def _prefix(model: LoadedModel, tokens: Tokens, count: int) -> Tokens | None:
    """Returns the first tokens as a text of their own, unless typing that gives other ids."""
    _, stop = tokens.spans[count - 1]
    prefix = model.tokenize(tokens.text[:stop], None)
    return prefix if prefix.ids == tokens.ids[:count] else None


def _with_lead_in(model: LoadedModel, trial: _Trial, lead_in: int) -> _Trial:
    """Cuts the text to begin at a word, about `lead_in` tokens before the key, if it can."""
    tokens, query, key = trial
    nearest = key - lead_in
    for first in range(nearest, max(nearest - MAX_WORD_PIECES, 0), -1):
        start, _ = tokens.spans[first]
        rest = tokens.text[start:].lstrip()
        previous = tokens.text[: len(tokens.text) - len(rest)][-1:]
        is_within_word = previous.isascii() and previous.isalnum()
        if rest[:1].isalnum() and not is_within_word:
            cut = model.tokenize(rest, None)
            shift = len(tokens) - len(cut)
            is_same_from_key = key - shift >= 0 and cut.ids[key - shift :] == tokens.ids[key:]
            if is_same_from_key and _prefix(model, cut, len(cut) - 1):
                return _Trial(cut, query - shift, key - shift)
    return trial


def _measure(
    model: LoadedModel, head: Head, trials: Sequence[_Trial]
) -> Work[dict[_Trial, Passage]]:
    """Runs each trial with the head and without. One that begins another shares its run."""
    host_of: dict[tuple[int, ...], Tokens] = {}  # by each beginning of its ids
    for trial in sorted(trials, key=lambda trial: -len(trial.tokens)):
        if trial.tokens.ids not in host_of:
            ids = trial.tokens.ids
            host_of |= {ids[:stop]: trial.tokens for stop in range(1, len(ids) + 1)}
    hosts = list(dict.fromkeys(host_of[trial.tokens.ids] for trial in trials))

    layer, _ = head
    passages = {}
    for batch in batches_of(model.network, hosts):
        own = [trial for trial in trials if host_of[trial.tokens.ids] in batch.texts]
        rows = [batch.texts.index(host_of[trial.tokens.ids]) for trial in own]
        positions = [len(trial.tokens) - 2 for trial in own]
        targets = [trial.tokens.ids[-1] for trial in own]
        ablation = yield from model.masking(batch.texts[0], NO_MASKS.with_heads([head], Mode.MEAN))
        inputs = batch.ids[:, :-1]
        outputs = yield from _outputs(model.network.run(inputs))
        start = Start(layer, outputs[layer - 1] if layer else None)
        ablated = yield from _outputs(model.network.run(inputs, ablation, start))
        probs = []
        for output in (outputs[-1], ablated[-1]):
            all_probs = model.network.logits(output[rows, positions]).softmax(-1)
            probs.append(all_probs[torch.arange(len(own)), targets].nan_to_num().tolist())
        for trial, target, chance, without in zip(own, targets, *probs, strict=True):
            before = _prefix(model, trial.tokens, len(trial.tokens) - 1)
            assert before  # a trial is made only where that holds
            label = model.tokenizer.label(target)
            passages[trial] = Passage(
                before, trial.query, trial.key, target, label, chance, without
            )
    return passages


def _outputs(layers: Iterable[Activations]) -> Work[list[Tensor]]:
    outputs = []
    for activations in layers:
        outputs.append(activations.output)
        yield PROGRESS
    return outputs
