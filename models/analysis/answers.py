"""Which spelling of a typed answer is meant: `52` after “13” has no space, but `are` has one."""

from contextlib import suppress

from headscope.models.analysis.answer_tokens import answers_of
from headscope.models.analysis.metric import Metric, probability_of
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.answer_syntax import parse_answer_set, spellings
from headscope.models.work import Work


def split_answers(model: LoadedModel, typed: str) -> tuple[str, ...]:
    """Splits a typed list or range into its answers. Text that is one token is never split."""
    is_one_token = any(_is_one_token(model, text) for text in spellings(typed))
    return (typed,) if is_one_token else parse_answer_set(typed)


def resolve_spelling(trace: Trace, position: int, typed: str) -> Work[str | tuple[str, ...]]:
    """Returns a typed answer, or the members of a typed set, in the likelier spelling.

    A set is spelled as a whole, so that its members do not differ in their spaces by accident.
    """
    model = trace.model
    answers = split_answers(model, typed)
    spaced, unspaced = (tuple(spellings(answer)[end] for answer in answers) for end in (0, -1))
    metrics = {}
    for texts in (spaced, unspaced):
        with suppress(HeadscopeError):
            metrics[texts] = Metric(answers_of(model, texts), (), position, model)
    best = next(iter(metrics), unspaced)  # if neither can be used, the caller finds out why
    if len(metrics) > 1:
        best_prob = -1.0
        for texts, metric in sorted(metrics.items(), key=lambda item: item[1].n_tokens_run):
            prob = yield from probability_of(trace, position, metric.of_first_tokens.target)
            if metric.is_long and prob > best_prob:  # further tokens can only lower it
                prob = yield from probability_of(trace, position, metric.target)
            if prob > best_prob:
                best = texts
                best_prob = prob
    return best if len(best) > 1 else best[0]


def _is_one_token(model: LoadedModel, text: str) -> bool:
    ids = model.tokenizer.encode_continuation(text)
    if len(ids) != 1 or ids[0] >= model.config.vocab_size:
        return False
    decoded = model.tokenizer.text_of(ids[0]) or ""
    return decoded.strip().lower() == text.strip().lower()
