"""Computes the model's continuations of the text, without the masks and with them."""

from dataclasses import replace
from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.write.choices import WriteChoices
from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.runs.generation import Sampler, TextGenerator
from headscope.models.runs.running import run_work
from headscope.models.runs.stop_reason import StopReason
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens, dropped_sentence
from headscope.models.work import Progress, Work, with_fixed_progress

TOKEN_MASKS_UNUSED = Message(
    "Masks at tokens belong to your text, so they are not used for the question."
)
MAX_EXTRA_TOKENS = 3  # past the chosen count, to finish a character that takes several tokens


class Continuation(NamedTuple):
    """A text that the model has continued, and why it ended, if it has."""

    tokens: Tokens  # including those of the prompt
    ending: StopReason | None = None


class WriteResult(NamedTuple):
    """What the model has written so far, without the masks and with them."""

    prompt: int  # how many of the tokens were given, rather than generated
    texts: tuple[Continuation, ...]  # the unmasked one, and then the masked one if there are masks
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
    temperature = state.temperature if choices.sampled else 0.0
    job = inputs.job(_write, text_run, tokens, choices, temperature)
    if job.partial_result:
        return job.partial_result
    if choices.question:
        return WriteResult(len(tokens), (), is_chat=True)
    n_continuations = 2 if text_run.trace.masks else 1
    return WriteResult(len(tokens), (Continuation(tokens),) * n_continuations)


def _write(
    text_run: TextRun, tokens: Tokens, choices: WriteChoices, temperature: float
) -> Work[WriteResult | NoResult]:
    """Generates without and with the masks by turns, so that the two texts grow side by side.

    `tokens` is only a cache key. A TextRun is cached by its ids, which two texts can share.
    """
    prompts = [text_run.unmasked]
    if text_run.trace is not text_run.unmasked:
        prompts.append(text_run.trace)
    if choices.question:
        try:
            prompts = yield from _run_chat_prompt(prompts, choices.question)
        except HeadscopeError as error:
            return NoResult(str(error), Message("The question cannot be asked."))
        if not prompts[-1].masks:
            prompts = prompts[:1]
    writers = [TextGenerator(prompt, Sampler(temperature, choices.seed)) for prompt in prompts]

    def is_unfinished(writer: TextGenerator) -> bool:
        max_tokens = choices.count
        if writer.is_in_a_character:
            max_tokens += MAX_EXTRA_TOKENS
        return len(writer.new) < max_tokens and not writer.ending

    def continuation_of(writer: TextGenerator) -> Continuation:
        if is_unfinished(writer):
            return Continuation(writer.trace.tokens)
        return Continuation(writer.trace.tokens, writer.ending or StopReason.LENGTH)

    def result_so_far() -> WriteResult:
        dropped_remark = ""
        if choices.question:
            dropped_remark = dropped_sentence(prompts[0].tokens.dropped, Message("the chat"))
        masks_remark = TOKEN_MASKS_UNUSED if prompts[-1].masks != text_run.trace.masks else ""
        return WriteResult(
            prompt=len(prompts[0].tokens),
            texts=tuple(continuation_of(writer) for writer in writers),
            is_chat=bool(choices.question),
            remarks=(dropped_remark, masks_remark),
            is_masked=bool(prompts[-1].masks),
        )

    while unfinished := [writer for writer in writers if is_unfinished(writer)]:
        progress = Progress(Message("Writing"), min(len(unfinished[0].new) / choices.count, 1))
        for writer in unfinished:
            yield from with_fixed_progress(writer.step(), progress)
        yield progress._replace(partial_result=result_so_far())
    return result_so_far()


def _run_chat_prompt(traces: list[Trace], question: str) -> Work[list[Trace]]:
    """Runs the question in the chat template, once for each trace.

    Each run has those of its trace's masks that apply at every token, and so fit any text.
    """
    model = traces[0].model
    text = yield from model.chat([{"role": "user", "content": question}])
    tokens = model.tokenize(text, None)
    model.check_fits(tokens)
    if not text:
        raise HeadscopeError("This model's chat template gives no text. Type into the editor.")
    chat_traces: list[Trace] = []
    for trace in traces:
        reusable_layers = [earlier.layers for earlier in (trace, *chat_traces)]
        chat_trace = yield from run_work(
            model, tokens, trace.masks.at_every_token(), reusable_layers
        )
        chat_traces.append(chat_trace)
    return chat_traces


COMPUTATION: Computation[WriteResult] = Computation.at_once(compute)
