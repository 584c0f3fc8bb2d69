"""Computes the model's continuations of the text, untouched and masked."""

from dataclasses import replace
from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.write.choices import TEMPERATURE, WriteChoices
from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.runs.endings import Ending
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.runs.writing import Sampler, Writer
from headscope.models.tokenizers.base import Tokens, dropped_sentence
from headscope.models.work import Progress, Work, quietly

NOT_IN_CHAT = Message("Masks at tokens belong to your text, so they are not used for the question.")
SPARE = 3  # tokens past the count, to finish a character


class Continuation(NamedTuple):
    """A text that the model has continued, and why it ended, if it has."""

    tokens: Tokens  # including those of the prompt
    ending: Ending | None = None


class WriteResult(NamedTuple):
    """What the model has written so far, without the masks and with them."""

    prompt: int  # how many of the tokens were given
    texts: tuple[Continuation, ...]  # untouched, and then masked if there are masks
    is_chat: bool = False
    remarks: tuple[str, ...] = ()
    is_masked: bool = False  # whether any mask was used


def compute(inputs: Inputs) -> WriteResult | NoResult:
    text_run = inputs.text_run
    state = inputs.state
    tokens = text_run.trace.tokens
    choices = state.of(WriteChoices)
    if not (text_run.trace.model.tokenizer.chat and choices.question.strip()):
        choices = replace(choices, question="")
    job = inputs.job(_write, text_run, tokens, choices)
    texts = () if choices.question else (Continuation(tokens),) * (1 + bool(text_run.trace.masks))
    return job.so_far or WriteResult(len(tokens), texts, bool(choices.question))


def _write(
    text_run: TextRun, tokens: Tokens, choices: WriteChoices
) -> Work[WriteResult | NoResult]:
    """Writes without and with the masks by turns, so that the two texts grow side by side.

    A TextRun is remembered by its ids, so `tokens` tells apart two texts that have the same ids.
    """
    prompts = list({text_run.plain: 0, text_run.trace: 0})
    if choices.question:
        try:
            prompts = yield from _asked(prompts, choices.question)
        except HeadscopeError as error:
            return NoResult(str(error), Message("The question cannot be asked."))
        if not prompts[-1].masks:
            prompts = prompts[:1]
    writers = [
        Writer(each, Sampler(TEMPERATURE * choices.sampled, choices.seed)) for each in prompts
    ]

    def written() -> WriteResult:
        endings = (None if goes_on(each) else each.ending or Ending.LENGTH for each in writers)
        texts = tuple(map(Continuation, (each.trace.tokens for each in writers), endings))
        dropped = (
            dropped_sentence(prompts[0].tokens.dropped, Message("the chat"))
            if choices.question
            else ""
        )
        unused = NOT_IN_CHAT if prompts[-1].masks != text_run.trace.masks else ""
        return WriteResult(
            prompt=len(prompts[0].tokens),
            texts=texts,
            is_chat=bool(choices.question),
            remarks=(dropped, unused),
            is_masked=bool(prompts[-1].masks),
        )

    def goes_on(writer: Writer) -> bool:
        most = choices.count + SPARE * writer.is_in_a_character
        return len(writer.new) < most and not writer.ending

    while busy := list(filter(goes_on, writers)):
        progress = Progress(Message("Writing"), min(len(busy[0].new) / choices.count, 1))
        for writer in busy:
            yield from quietly(writer.step(), progress)
        yield progress._replace(so_far=written())
    return written()


def _asked(traces: list[Trace], question: str) -> Work[list[Trace]]:
    """Returns a run of the question in the chat template, under those masks that fit any text."""
    model = traces[0].model
    text = yield from model.chat([{"role": "user", "content": question}])
    model.check_fits(tokens := model.tokenize(text, None))
    if not text:
        raise HeadscopeError("This model's chat template gives no text. Type into the editor.")
    asked: list[Trace] = []
    for each in traces:
        earlier = [trace.layers for trace in (each, *asked)]
        asked.append((yield from run_work(model, tokens, each.masks.at_every_token(), earlier)))
    return asked


COMPUTATION: Computation[WriteResult] = Computation.at_once(compute)
