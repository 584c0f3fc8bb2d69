"""Ways in which people write a model, each of which could mislead whoever watches it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional

from headscope.models import HeadscopeError, find_links, load
from headscope.models.core.scoring import Extra
from support import learners, own_code, tiny
from support.own_code import D, Written, future

IDS = np.random.default_rng(0).integers(2, tiny.VOCABULARY, 37).tolist()


def opened(module):
    return load(module, tokenizer=tiny.tokenizer()._tokenizer)


def causal(scores):
    return scores.masked_fill(future(scores.shape[-1]), -torch.inf).softmax(-1)


def mixing(attend):
    """Returns a module whose heads use `attend`, which gives the weights and the context."""

    class Mixing(own_code.Attention):
        def mix(self, q, k, v):
            self.q, k, v = (x.transpose(1, 2) for x in (q, k, v))
            self.seen, context = attend(self.q, k, v)
            return context.transpose(1, 2)

    return tiny.scrambled(Written(Mixing))


def with_table_of_places(q, k, v):
    places = torch.arange(k[0, 0].numel()).view(k.shape[-2:]).sin().type_as(q)
    weights = causal((q @ k.mT + q @ places.T) / 3)
    return weights, weights @ v


def in_two_products(q, k, v):
    weights = causal((q @ k.mT + q[..., :2] @ v[..., :2].mT) / 3)
    return weights, weights @ v


def with_groups_reordered(q, k, v):
    scores = torch.einsum("bkgtd,bksd->bkgts", q.unflatten(1, (2, 2)), k[:, :2])
    weights = causal(scores / 3)
    context = torch.einsum("bkgts,bksd->btgkd", weights, v[:, :2])
    return weights.flatten(1, 2), context.permute(0, 3, 2, 1, 4).flatten(1, 2)


def through_a_cache(q, k, v):
    cache = torch.zeros(*k.shape[:2], 64, k.shape[-1])
    cache[:, :, : k.shape[2]].copy_(k)
    weights = causal(q @ cache[:, :, : k.shape[2]].mT / 3)
    return weights, weights @ v


def added_through_a_view(q, k, v):
    weights = causal(q @ k.mT / 3)
    context = torch.zeros_like(v)
    context[:].add_(weights @ v)
    return weights, context


def in_float64(q, k, v):
    weights = causal(q.double() @ k.double().mT / 3)
    return weights, (weights @ v.double()).float()


def blind_to_itself(q, k, v):
    sees = future(q.shape[-2]).T
    weights = (q @ k.mT / 3).masked_fill(~sees, -torch.inf).softmax(-1).nan_to_num()
    return weights, functional.scaled_dot_product_attention(q, k, v, sees, scale=1 / 3)


@pytest.mark.parametrize(
    ("attend", "extras"),
    [
        (with_table_of_places, (Extra.BIAS,)),
        (in_two_products, (Extra.BIAS,)),
        (with_groups_reordered, ()),
        (through_a_cache, ()),
        (added_through_a_view, ()),
        (in_float64, ()),
        (blind_to_itself, (Extra.BIAS, Extra.LEAK)),
    ],
)
def test_each_head_has_its_own_queries_and_weights(attend, extras):
    module = mixing(attend)
    trace = opened(module).run(IDS)
    assert_allclose(trace.logits(), module(torch.tensor([IDS]))[0, -1], atol=1e-4)
    scoring = trace.model.config.scoring(1)
    assert (scoring.divisor, scoring.extras) == (pytest.approx(3), extras)
    own = module.stack[1].attention
    for head in range(own_code.H):
        assert_allclose(trace.query((1, head)), own.q[0, head], atol=1e-4)
        assert_allclose(trace.attention((1, head)), own.seen[0, head], atol=1e-5)
    assert np.isfinite(find_links(trace).effects).all()


class Autocast(Written):
    def forward(self, ids):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(ids)


class Compiled(Written):
    def forward(self, ids):
        return torch.compile(super().forward, backend="eager")(ids)


class GivesChances(Written):
    def forward(self, ids):
        return super().forward(ids).softmax(-1)


class GivesDict(Written):
    def forward(self, ids):
        return {"loss": None, "lm_logits": super().forward(ids)}


class KeepsActivations(Written):
    def forward(self, ids):
        self.kept = {"logits": [super().forward(ids)]}
        return self.kept["logits"][0]


class HasLambda(Written):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout(0.5)
        if self.drop.inplace:
            never_set = 0
        self.finish = lambda x: never_set if self.drop.inplace else self.last(self.drop(x))

    def forward(self, ids):
        return self.finish(self.stack(self.embedded(ids)))


class AssertsHalfTable(Written):
    def __init__(self):
        super().__init__()
        self.register_buffer("cos", torch.ones(D).bfloat16(), persistent=False)

    def embedded(self, ids):
        assert self.cos.dtype == torch.bfloat16
        return super().embedded(ids) * self.cos


class MultipliesHalfTable(Written):
    def __init__(self):
        super().__init__()
        self.register_buffer("turn", torch.eye(D).bfloat16(), persistent=False)

    def forward(self, ids):
        return self.last(self.stack(self.embedded(ids).bfloat16().matmul(self.turn).float()))


class FillsInPosition(Written):
    def __call__(self, ids):
        return super().__call__(ids, 0)

    def forward(self, ids, start):
        return super().forward(ids)


@pytest.mark.parametrize(
    "kind",
    [
        *(Autocast, GivesChances, GivesDict, KeepsActivations, HasLambda, AssertsHalfTable),
        *(MultipliesHalfTable, FillsInPosition),
        pytest.param(Compiled, marks=pytest.mark.slow),
    ],
)
def test_a_module_fresh_from_training_gives_its_float32_chances(kind):
    module = tiny.scrambled(kind()).train().requires_grad_()
    ids = torch.tensor([IDS])
    module(ids)
    logits = torch.tensor(opened(module).run(IDS).logits())
    plain = Written.forward(module.eval().requires_grad_(False), ids)[0, -1]
    assert_allclose(logits.log_softmax(0), plain.log_softmax(0), atol=1e-4)
    assert not torch.is_autocast_enabled("cpu")


def test_a_decoder_whose_memory_is_only_shaped_like_the_text_is_causal():
    class Decoder(Written):
        def __init__(self):
            super().__init__()
            self.stack = nn.TransformerDecoderLayer(D, own_code.H, 48, batch_first=True)

        def forward(self, ids):
            x = self.embedded(ids)
            return self.last(self.stack(x, torch.zeros_like(x), future(ids.shape[1])))

    module = tiny.scrambled(Decoder())
    assert_allclose(opened(module).run(IDS).logits(), module(torch.tensor([IDS]))[0, -1], atol=1e-4)


def test_a_limit_that_comes_from_another_path_is_named():
    def in_chunks(q, k, v):
        scores = [chunk @ k.mT for chunk in q.split(32, dim=-2)]
        weights = causal(torch.cat(scores, -2))
        return weights, weights @ v

    model = opened(mixing(in_chunks))
    assert model.max_tokens == 32 and "Beyond 32 tokens" in " ".join(model.config.remarks)


class NeedsPosition(Written):
    def forward(self, tokens, start_pos):
        return super().forward(tokens)


class TokensLast(Written):
    def forward(self, ids):
        return super().forward(ids).transpose(1, 2)


@pytest.mark.parametrize(
    ("kind", "advice"),
    [(NeedsPosition, "takes tokens, start_pos. Wrap it"), (TokensLast, "batch, tokens, vocab")],
)
def test_another_way_to_be_called_is_refused_with_what_to_do(kind, advice):
    with pytest.raises(HeadscopeError, match=advice):
        opened(kind())


@pytest.mark.parametrize("reach", [None, 200])
def test_our_own_pass_is_not_taken_where_only_a_long_text_differs(reach, monkeypatch):
    class Local(learners.Lecture):
        def forward(self, ids):
            with monkeypatch.context() as patch:
                patch.setattr(functional, "scaled_dot_product_attention", attend)
                return super().forward(ids)

    def attend(q, k, v, is_causal, scale):
        hidden = future(q.shape[-2])
        is_far = torch.ones_like(hidden).tril(-(reach or len(hidden)))
        return causal((q @ k.mT * scale).masked_fill(is_far, -torch.inf)) @ v

    monkeypatch.setattr(learners, "CONTEXT", 300)
    module = Local(tiny.VOCABULARY)
    model = opened(module)
    ids = (IDS * 9)[:300]
    assert model.config.shows_blocks == (reach is None)
    assert_allclose(model.run(ids).logits(), module(torch.tensor([ids]))[0][0, -1], atol=1e-4)
