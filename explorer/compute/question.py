"""Resolves the user's question for the open model: which tokens, against which, and where."""

from headscope.explorer.compute.results import NoResult, ResolvedQuestion
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Answer, Question
from headscope.language import Message
from headscope.models.analysis.answers import chance_of, spelled_answer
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
from headscope.models.tokenizers.labels import set_label
from headscope.models.tokenizers.spacing import as_typed
from headscope.models.work import finish


def ask(a: TextRun, b: TextRun | None, question: Question) -> ResolvedQuestion | NoResult:
    model = a.trace.model
    tokens = a.trace.tokens
    if not tokens:
        return NoResult(Message("Type some text in A."))
    at = tokens.find_or_last(question.position)
    in_b = pairing_of(a.trace, b.trace).counterpart(at) if b else None

    typed: dict[Answer, Ids] = {}
    remarks = []
    for answer, written in ((Answer.TARGET, question.target), (Answer.RIVAL, question.rival)):
        if not written:
            continue
        spelled: TokenSet = ()
        try:
            spelled = finish(spelled_answer(a.plain, at, written))
            typed[answer] = token_ids(model, spelled)
            remarks.append(missing_space_sentence(a.plain, at, spelled))
        except HeadscopeError as error:
            mend = _first_token(model, answer, spelled) if isinstance(spelled, str) else None
            return NoResult(str(error), mend=mend)
    target = typed.get(Answer.TARGET) or a.cached(_favourite, a.plain, at)
    rival = typed.get(Answer.RIVAL, ())
    if overlap := Metric(target, rival, at, model).overlap:
        return NoResult(overlap)
    if not rival and b and in_b is not None and not question.average:
        rival = tuple(x for x in b.cached(_favourite, b.plain, in_b) if x not in target)
    other_lead = None
    if b and in_b is not None:
        other_lead = Metric(target, rival, in_b, model).value(b.trace)
    return ResolvedQuestion(
        position=at,
        target=target,
        rival=rival,
        target_label=_label(model, target),
        rival_label=_label(model, rival),
        spelled=(_for_script(model, target), _for_script(model, rival) if rival else None),
        lead=Metric(target, rival, at, model).value(a.trace),
        other_lead=other_lead,
        chance=chance_of(a.trace, at, target),
        rival_chance=chance_of(a.trace, at, rival),
        remarks=tuple(remarks),
    )


def _favourite(trace: Trace, position: int) -> Ids:
    return (int(trace.logits(position).argmax()),)


def _label(model: LoadedModel, ids: Ids) -> str:
    return set_label([*map(model.tokenizer.label, ids)])


def _for_script(model: LoadedModel, ids: Ids) -> TokenSet:
    spelled = tuple(_spelled(model, token) for token in ids)
    return spelled if spelled[1:] else spelled[0]


def _spelled(model: LoadedModel, token: int) -> Token:
    """Returns a token's text if that tokenizes back to the token, and otherwise its id."""
    text = model.tokenizer.text_of(token)
    return text if text and model.tokenizer.following(text) == [token] else token


def _first_token(model: LoadedModel, answer: Answer, text: str) -> tuple[Answer, str, str] | None:
    ids = [n for n in model.tokenizer.following(text)[:1] if n < model.config.vocab_size]
    first = _spelled(model, ids[0]) if ids else None
    if not isinstance(first, str):
        return None
    return answer, as_typed(first), model.tokenizer.label(ids[0])
