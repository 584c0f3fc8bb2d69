"""A corpus that a model writes for itself, by sampling. That suits any model and language."""

import re
from functools import cache
from importlib.resources import files
from itertools import takewhile

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.hooks import KVCache
from headscope.models.core.pieces import Pieces
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Progress, Work

PASSAGE_TOKENS = 48
BATCH_SIZE = 32  # passages
PROMPT_TOKENS = 6
UNPROMPTED_EVERY = 4  # such a passage has no English prompt, so it is in the model's own language
TOP_K = 40
TEMPERATURE = 0.9
MIN_DISTINCT_WORDS = 0.45  # as a share of its words
MIN_LETTERS = 0.5  # as a share of its characters
SENTENCE_START = re.compile(r"^(?=\S)|(?<=[a-z][.!?] )(?=[A-Z])", re.MULTILINE)
PROGRESS = Progress(Message("The model is writing passages"))


class _GrowingCache(KVCache):
    """The keys and values of a batch of texts that grow by a token at a time."""

    def __init__(self, config: Config, length: int, device: torch.device) -> None:
        shape = config.n_layers, BATCH_SIZE, config.n_kv_heads, length
        self._keys = torch.empty(*shape, config.d_head, device=device)
        self._values = torch.empty(*shape, config.d_value, device=device)

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        stop = self.count + 1
        self._keys[layer, :, :, self.count : stop] = key
        self._values[layer, :, :, self.count : stop] = value
        return [self._keys[layer, :, :, :stop]], [self._values[layer, :, :, :stop]]


def write_batch(model: LoadedModel, batch_number: int) -> Work[list[str]]:
    """Samples a batch of passages, seeded by its number."""
    transformer = model.transformer
    length = min(PASSAGE_TOKENS, model.max_tokens)
    generator = torch.Generator().manual_seed(batch_number)
    prompts = _prompts(model, batch_number)
    n_known = min(model.config.vocab_size, model.tokenizer.size)
    ids = torch.randint(n_known, (BATCH_SIZE, length), generator=generator)
    is_prompt = torch.zeros_like(ids, dtype=torch.bool)
    for row, prompt in enumerate(prompts):
        ids[row, : len(prompt)] = torch.tensor(prompt[:length], dtype=torch.long)
        is_prompt[row, : len(prompt)] = True
    past = _GrowingCache(model.config, length, transformer.device)
    for position in range(1, length):
        x = transformer.embed(ids[:, :position], past.count)
        for activations in transformer.blocks(x, past=past):
            x = activations.output
            yield PROGRESS
        past.count = position
        top = transformer.logits(x[:, 0])[:, :n_known].topk(min(TOP_K, n_known))
        probs = (top.values.cpu() / TEMPERATURE).nan_to_num().softmax(-1)
        sampled = top.indices.cpu().gather(1, probs.multinomial(1, generator=generator))[:, 0]
        ids[:, position] = ids[:, position].where(is_prompt[:, position], sampled)
    return [
        _decode(model, row[1:] if row[0] == model.config.start_id else row) for row in ids.tolist()
    ]


def is_fit_to_show(text: str) -> bool:
    """Whether a passage is free of loops, junk and the words in unfit_words.txt."""
    words = re.findall(r"\w+", text.lower())
    is_repetitive = len(set(words)) < MIN_DISTINCT_WORDS * len(words)
    is_junk = sum(map(str.isalpha, text)) < MIN_LETTERS * len(text) or "\ufffd" in text
    return not (is_repetitive or is_junk or unfit_words().search(text))


@cache
def unfit_words() -> re.Pattern[str]:
    lines = files(__package__).joinpath("unfit_words.txt").read_text("utf-8").splitlines()
    words = [word for line in lines if not line.startswith("#") for word in line.split()]
    patterns = [re.escape(word).replace(r"\*", r"\w*") for word in words]
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)


def _prompts(model: LoadedModel, batch_number: int) -> list[tuple[int, ...]]:
    """Returns each passage's first ids: the start of a sentence of the reference text, or none."""
    openings = [
        text[match.start() :][: 12 * PROMPT_TOKENS]
        for text in model.cache.reference.texts
        for match in SENTENCE_START.finditer(text)
    ]
    order = torch.randperm(len(openings), generator=torch.Generator().manual_seed(0)).tolist()
    start = () if model.config.start_id is None else (model.config.start_id,)
    prompts = []
    for number in range(batch_number * BATCH_SIZE, (batch_number + 1) * BATCH_SIZE):
        opening = openings[order[number % len(order)]] if number % UNPROMPTED_EVERY else ""
        ids = model.tokenizer.split(opening, 0)[0][:PROMPT_TOKENS]
        prompts.append((*start, *(token for token in ids if token < model.config.vocab_size)))
    return prompts


def _decode(model: LoadedModel, ids: list[int]) -> str:
    """Returns a passage's text, as far as its first end token or special token."""
    tokenizer = model.tokenizer
    ends = {*model.metadata.eos_ids, model.config.start_id}
    ordinary = takewhile(lambda token: token < tokenizer.base_vocab_size and token not in ends, ids)
    return tokenizer.spelled(list(ordinary)).strip().rstrip("\ufffd")
