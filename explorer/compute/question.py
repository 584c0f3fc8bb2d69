"""Resolves the user's question for the open model: which tokens, against which, and where."""

from headscope.explorer.compute.results import AnswerFix, NoResult, ResolvedQuestion, ScriptAnswers
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Answer, Question
from headscope.language import Message
from headscope.models.analysis.answers import probability_of, resolve_spelling
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import (
    Ids,
    Metric,
    Token,
    TokenSet,
    missing_space_sentence,
    token_ids,
)
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.answer_syntax import as_typed
from headscope.models.tokenizers.labels import set_label
from headscope.models.work import finish


def resolve_question(
    a: TextRun, b: TextRun | None, question: Question
) -> ResolvedQuestion | NoResult:
    """Returns the question's token ids and logit differences, or why it cannot be asked."""
    model = a.trace.model
    tokens = a.trace.tokens
    if not tokens:
        return NoResult(Message("Type some text in A."))
    position = tokens.find_or_last(question.position)
    position_b = pairing_of(a.trace, b.trace).counterpart(position) if b else None

    typed_ids: dict[Answer, Ids] = {}
    remarks = []
    for answer, text in ((Answer.TARGET, question.target), (Answer.RIVAL, question.rival)):
        if not text:
            continue
        spelled: TokenSet = ()
        try:
            spelled = finish(resolve_spelling(a.unmasked, position, text))
            typed_ids[answer] = token_ids(model, spelled)
            remarks.append(missing_space_sentence(a.unmasked, position, spelled))
        except HeadscopeError as error:
            fix = _first_token_fix(model, answer, spelled) if isinstance(spelled, str) else None
            return NoResult(str(error), answer_fix=fix)
    target = typed_ids.get(Answer.TARGET) or a.cached(_top_prediction, a.unmasked, position)
    rival = typed_ids.get(Answer.RIVAL, ())
    if overlap := Metric(target, rival, position, model).overlap:
        return NoResult(overlap)
    if not rival and b and position_b is not None and not question.average:
        top_in_b = b.cached(_top_prediction, b.unmasked, position_b)
        rival = tuple(token for token in top_in_b if token not in target)
    logit_diff_b = None
    if b and position_b is not None:
        logit_diff_b = Metric(target, rival, position_b, model).value(b.trace)
    return ResolvedQuestion(
        position=position,
        target=target,
        rival=rival,
        target_label=_label(model, target),
        rival_label=_label(model, rival),
        spelled=ScriptAnswers(
            _for_script(model, target), _for_script(model, rival) if rival else None
        ),
        logit_diff=Metric(target, rival, position, model).value(a.trace),
        other_logit_diff=logit_diff_b,
        target_prob=probability_of(a.trace, position, target),
        rival_prob=probability_of(a.trace, position, rival),
        remarks=tuple(remarks),
    )


def _top_prediction(trace: Trace, position: int) -> Ids:
    return (int(trace.logits(position).argmax()),)


def _label(model: LoadedModel, ids: Ids) -> str:
    return set_label([model.tokenizer.label(token) for token in ids])


def _for_script(model: LoadedModel, ids: Ids) -> TokenSet:
    """Returns an answer as a script writes it: one token, or a tuple of several."""
    tokens = tuple(_text_or_id(model, token) for token in ids)
    return tokens if len(tokens) > 1 else tokens[0]


def _text_or_id(model: LoadedModel, token: int) -> Token:
    """Returns a token's text if that tokenizes back to the token, and otherwise its id."""
    text = model.tokenizer.text_of(token)
    return text if text and model.tokenizer.encode_continuation(text) == [token] else token


def _first_token_fix(model: LoadedModel, answer: Answer, text: str) -> AnswerFix | None:
    """Suggests the first token of an answer that is too long, if that token can be typed."""
    ids = model.tokenizer.encode_continuation(text)
    if not ids or ids[0] >= model.config.vocab_size:
        return None
    first_token = _text_or_id(model, ids[0])
    if not isinstance(first_token, str):
        return None
    return AnswerFix(answer, as_typed(first_token), model.tokenizer.label(ids[0]))
