"""Resolves the user's question for the open model: which token, against which, and where."""

from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Answer, Question
from headscope.models.analysis.answers import chance_of, likeliest_spelling
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric, Token, missing_space_sentence, token_id
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.spacing import as_typed
from headscope.models.work import finish


def ask(a: TextRun, b: TextRun | None, question: Question) -> ResolvedQuestion | NoResult:
    model, tokens = a.trace.model, a.trace.tokens
    if not tokens:
        return NoResult("Type some text in A.")
    at = tokens.find_or_last(question.position)
    in_b = pairing_of(a.trace, b.trace).counterpart(at) if b else None

    typed: dict[Answer, int] = {}
    remarks = []
    for answer, written in ((Answer.TARGET, question.target), (Answer.RIVAL, question.rival)):
        if not written:
            continue
        text = finish(likeliest_spelling(a.plain, at, written))
        try:
            typed[answer] = token_id(model, text)
            remarks.append(missing_space_sentence(a.plain, at, text))
        except HeadscopeError as error:
            return NoResult(str(error), mend=_first_token(model, answer, text))
    target, rival = typed.get(Answer.TARGET), typed.get(Answer.RIVAL)
    if target is None:
        target = a.cached(_favourite, a.plain, at)
    if rival == target:
        return NoResult("The answer and its rival are the same token. Change one of them.")
    if rival is None and b and in_b is not None and not question.average:
        rival = b.cached(_favourite, b.plain, in_b)
        rival = None if rival == target else rival
    other_lead = None
    if b and in_b is not None:
        other_lead = Metric(target, rival, in_b, model).value(b.trace)
    return ResolvedQuestion(
        position=at,
        target=target,
        rival=rival,
        target_label=model.tokenizer.label(target),
        rival_label="" if rival is None else model.tokenizer.label(rival),
        spelled=(_spelled(model, target), None if rival is None else _spelled(model, rival)),
        lead=Metric(target, rival, at, model).value(a.trace),
        other_lead=other_lead,
        chance=chance_of(a.trace, at, target),
        remarks=tuple(remarks),
    )


def _favourite(trace: Trace, position: int) -> int:
    return int(trace.logits(position).argmax())


def _spelled(model: LoadedModel, token: int) -> Token:
    """Returns a token's text if that tokenizes back to the token, and otherwise its id."""
    text = model.tokenizer.text_of(token)
    return text if text and model.tokenizer.following(text) == [token] else token


def _first_token(model: LoadedModel, answer: Answer, text: str) -> tuple[Answer, str, str] | None:
    ids = [n for n in model.tokenizer.following(text)[:1] if n < model.config.vocabulary]
    first = _spelled(model, ids[0]) if ids else None
    if not isinstance(first, str):
        return None
    return answer, as_typed(first), model.tokenizer.label(ids[0])
