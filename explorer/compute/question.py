"""Resolves the user's question for the open model: which tokens, against which, and where."""

from collections.abc import Mapping
from dataclasses import replace

from headscope.explorer.compute.results import NoResult, ResolvedQuestion, ScriptAnswers
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.state import Answer, Question
from headscope.language import Message, join_sentences
from headscope.models.analysis.answer_tokens import (
    Answers,
    Token,
    TokenSet,
    answers_of,
    first_tokens,
)
from headscope.models.analysis.answers import resolve_spelling
from headscope.models.analysis.attribution.direct import FIRST_TOKEN_ONLY, SAME_FIRST_TOKEN
from headscope.models.analysis.differences import pairing_of
from headscope.models.analysis.metric import Metric, missing_space_sentence
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace
from headscope.models.work import finish


def resolve_question(
    a: TextRun, b: TextRun | None, question: Question
) -> ResolvedQuestion | NoResult:
    """Returns the question's token ids and logit differences, or why it cannot be asked."""
    if not a.trace.tokens:
        return NoResult(Message("Type some text in A."))
    try:
        return _resolve(a, b, question)
    except HeadscopeError as error:
        return NoResult(str(error))


def about_first_tokens(
    a: TextRun, b: TextRun | None, whole: ResolvedQuestion
) -> ResolvedQuestion | NoResult:
    """Returns the question for what can speak of only one token: direct effects and the lens."""
    metric = Metric(whole.target, whole.rival, whole.position, a.trace.model)
    if not metric.is_long:
        return whole
    metric = metric.of_first_tokens
    if metric.overlap:
        advice = Message("Add the beginning that they share to the text, and ask for the rest.")
        return NoResult(join_sentences(FIRST_TOKEN_ONLY, advice), SAME_FIRST_TOKEN)
    return _measure(a, b, metric, {}, [])._replace(caveat=FIRST_TOKEN_ONLY)


def _resolve(a: TextRun, b: TextRun | None, question: Question) -> ResolvedQuestion:
    model = a.trace.model
    position = a.trace.tokens.find_or_last(question.position)
    spellings = {
        answer: finish(resolve_spelling(a.unmasked, position, text))
        for answer, text in ((Answer.TARGET, question.target), (Answer.RIVAL, question.rival))
        if text
    }
    typed = {answer: answers_of(model, spelled) for answer, spelled in spellings.items()}
    target = typed.get(Answer.TARGET) or a.cached(_top_prediction, a.unmasked, position)
    rival = typed.get(Answer.RIVAL, ())
    if overlap := Metric(target, rival, position, model).overlap:
        raise HeadscopeError(overlap)
    position_b = pairing_of(a.trace, b.trace).counterpart(position) if b else None
    if not rival and b and position_b is not None and not question.average:
        top_in_b = b.cached(_top_prediction, b.unmasked, position_b)
        rival = tuple(ids for ids in top_in_b if ids[0] not in first_tokens(target))
    remarks = [missing_space_sentence(a.unmasked, position, each) for each in spellings.values()]
    metric = Metric(target, rival, position, model)
    return _measure(a, b, metric, spellings, [*remarks, metric.nesting])


def _measure(
    a: TextRun,
    b: TextRun | None,
    metric: Metric,
    spellings: Mapping[Answer, TokenSet],
    remarks: list[str],
) -> ResolvedQuestion:
    model = metric.model
    logit_diff_b = None
    if b and (position_b := pairing_of(a.trace, b.trace).counterpart(metric.position)) is not None:
        logit_diff_b = replace(metric, position=position_b).value(b.trace)
    ends = finish(metric.ends(a.trace))
    target_prob, rival_prob = metric.probs(ends).tolist()

    def for_script(side: Answer, answers: Answers) -> TokenSet:
        if any(len(ids) > 1 for ids in answers):
            return spellings[side]
        tokens = tuple(_text_or_id(model, token) for token in first_tokens(answers))
        return tokens if len(tokens) > 1 else tokens[0]

    return ResolvedQuestion(
        position=metric.position,
        target=metric.target,
        rival=metric.against,
        target_label=model.tokenizer.answers_label(metric.target),
        rival_label=model.tokenizer.answers_label(metric.against),
        spelled=ScriptAnswers(
            for_script(Answer.TARGET, metric.target),
            for_script(Answer.RIVAL, metric.against) if metric.against else None,
        ),
        logit_diff=float(metric.read_out(ends)),
        other_logit_diff=logit_diff_b,
        target_prob=target_prob,
        rival_prob=rival_prob,
        remarks=tuple(remarks),
    )


def _top_prediction(trace: Trace, position: int) -> Answers:
    return ((int(trace.logits(position).argmax()),),)


def _text_or_id(model: LoadedModel, token: int) -> Token:
    """Returns a token's text if that tokenizes back to the token, and otherwise its id."""
    text = model.tokenizer.text_of(token)
    return text if text and model.tokenizer.encode_continuation(text) == [token] else token
