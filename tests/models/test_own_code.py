"""Models that are run by their own code, against their own attention and against hooks."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from headscope.models import HeadscopeError, ablation_effects, head_scores, load, patching_effects
from headscope.models.core.scoring import Extra
from headscope.models.watched import repeats
from support import own_code, tiny

IDS = np.random.default_rng(0).integers(2, tiny.VOCABULARY, 37).tolist()
QUICK = "bloom", "gemma2", "gpt_oss", "lfm2", "mixtral"
FAMILIES = [
    name if name in QUICK else pytest.param(name, marks=pytest.mark.slow)
    for name in own_code.FAMILIES
]
OUTPUT_PROJECTIONS = "o_proj", "out_proj", "dense", "c_proj"


def opened(module):
    return load(module, tokenizer=tiny.tokenizer()._tokenizer)


def all_logits(trace):
    return np.stack([trace.logits(n) for n in range(len(trace.ids))])


def output_projection(module, layer):
    (found,) = (
        part
        for name, part in module.named_modules()
        if f".{layer}." in name
        and name.endswith(OUTPUT_PROJECTIONS)
        and ("attn" in name or "attention" in name)
    )
    return found


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_its_own_weights_and_logits_with_a_head_masked_too(name, tmp_path):
    model = load(own_code.save_family(name, tmp_path))
    module = own_code.family(name)
    own = module(torch.tensor([IDS]), output_attentions=True, use_cache=False)
    trace = model.run(IDS)
    layers = [layer for layer in range(3) if model.config.has_head((layer, 0))]
    own_weights = [weights for weights in own.attentions if weights is not None]

    assert not model.config.shows_blocks
    assert_allclose(all_logits(trace), own.logits[0], atol=1e-4)
    for layer, weights in zip(layers, own_weights, strict=True):
        for head in range(4):
            assert_allclose(trace.attention((layer, head)), weights[0, head], atol=1e-5)
            mixed = trace.attention((layer, head)) @ trace.value((layer, head))
            assert_allclose(trace.context((layer, head)), mixed, atol=1e-4)

    gains = torch.tensor([1, 0, 1, 0.5]).repeat_interleave(model.config.d_value)
    output_projection(module, layers[0]).register_forward_pre_hook(lambda _, x: x[0] * gains)
    hooked = module(torch.tensor([IDS]), use_cache=False).logits[0]
    masked = model.run(IDS, masks={(layers[0], 1): "zero", (layers[0], 3): 0.5})
    assert not torch.allclose(hooked, own.logits[0], atol=1e-3)
    assert_allclose(all_logits(masked), hooked, atol=1e-4)


@pytest.mark.parametrize("name", own_code.WRITTEN)
def test_a_written_module_has_its_own_weights_and_logits_with_each_head_masked(name):
    module = own_code.written(name)
    model = opened(module)

    def own_logits():
        ids = torch.tensor(IDS if name == "one text" else [IDS])
        output = module(ids)
        return (output[0] if isinstance(output, tuple) else output).reshape(-1, own_code.V)[-1]

    trace = model.run(IDS)
    plain = own_logits()
    assert (model.config.n_layers, model.config.n_heads, model.max_tokens) == (2, 4, 64)
    assert_allclose(trace.logits(), plain, atol=1e-4)
    assert_allclose(trace.residual(0), module.embedded(torch.tensor(IDS)), atol=1e-6)
    assert_allclose(model.embedding(), module.table)
    for layer, head in model.config.all_heads:
        seen = module.stack[layer].attention.seen.reshape(4, len(IDS), -1)
        assert_allclose(trace.attention((layer, head)), seen[head], atol=1e-5)
        if name != "own softmax":
            rebuilt = torch.tensor(trace.scores((layer, head), "causal")).softmax(-1)
            assert_allclose(rebuilt, seen[head], atol=1e-4)

    effects = ablation_effects(trace, 5, 6)
    for layer, head in model.config.all_heads:
        module.stack[layer].attention.gains[head] = 0
        change = own_logits() - plain
        module.stack[layer].attention.gains[head] = 1
        assert effects[layer, head] == pytest.approx(float(change[5] - change[6]), abs=1e-4)


@pytest.mark.parametrize("batch_first", [True, False])
def test_torchs_own_layers(batch_first):
    module = tiny.scrambled(own_code.TorchLayers(batch_first))
    model = opened(module)
    ids = torch.tensor([IDS]) if batch_first else torch.tensor([IDS]).T
    attention = module.encoder.layers[0].self_attn
    x = module.embed(ids)
    _, weights = attention(x, x, x, attn_mask=module.mask(len(IDS)), average_attn_weights=False)

    assert model.network.takes_batches and model.max_tokens == 512
    assert_allclose(model.run(IDS).attention((0, 2)), weights[0, 2], atol=1e-5)
    attention.out_proj.weight[:, 16:24] = 0
    masked = model.run(IDS, masks={(0, 2): "zero"})
    assert_allclose(all_logits(masked), module(ids).squeeze(), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "divisor", "window", "extras"),
    [
        (own_code.written, 3, None, ()),
        (lambda: own_code.written("own softmax"), 8**0.5, None, (Extra.BIAS, Extra.LEAK)),
        (lambda: own_code.family("bloom"), 8**0.5, None, (Extra.BIAS,)),
        (lambda: own_code.family("gemma2"), 20**0.5, 5, (Extra.BEND,)),
        (lambda: own_code.family("gpt_oss"), 8**0.5, 5, (Extra.LEAK,)),
        (lambda: own_code.family("mistral", "sdpa"), 8**0.5, 30, ()),
    ],
)
def test_what_a_score_has_besides_qk_is_measured(make, divisor, window, extras):
    model = opened(make())
    scoring = model.config.scoring(0)
    assert scoring.divisor == pytest.approx(divisor)
    assert (scoring.window, scoring.extras) == (window, extras)
    assert all(extra.sentence in model.config.remarks for extra in extras)


def test_alibi_is_in_the_later_stages_of_the_scores():
    trace = opened(own_code.written("own softmax")).run(IDS[:9])
    added = trace.scores((1, 0), "causal") - trace.scores((1, 0), "scaled")
    assert_allclose(added[-1], -0.5 * np.arange(9)[::-1], atol=1e-4)
    assert_allclose(trace.scores((1, 0), "softmax"), trace.attention((1, 0)))


def test_a_hybrid_keeps_its_layer_numbers_and_says_which_have_no_attention():
    model = opened(own_code.family("lfm2"))
    assert model.config.n_layers == 3
    assert "No attention was found in these layers: 0." in model.config.remarks
    with pytest.raises(HeadscopeError, match=r"No attention was found at 0\.2.*1\.2"):
        model.run(IDS, masks={(0, 2): "zero"})
    scores = head_scores(model)["previous"]
    assert np.isnan(scores[0]).all() and np.isfinite(scores[1:]).all()


class Uneven(own_code.Written):
    def __init__(self):
        super().__init__(own_code.ModulePerHead)
        first = self.stack[0].attention
        first.each, first.gains = first.each[:2], torch.ones(2)
        for head in first.each:
            head.v = nn.Linear(own_code.D, own_code.D // 2)


def test_layers_may_differ_in_their_heads():
    module = tiny.scrambled(Uneven())
    model = opened(module)
    assert [model.config.has_head((0, head)) for head in range(4)] == [True, True, False, False]
    module.stack[1].attention.gains[3] = 0
    masked = model.run(IDS, masks={(1, 3): "zero"})
    assert_allclose(all_logits(masked), module(torch.tensor([IDS]))[0], atol=1e-4)


class PeeksAhead(own_code.Written):
    def embedded(self, ids):
        x = super().embedded(ids)
        return x + 0.01 * x.mean(-2, keepdim=True)


class AlwaysDropsOut(own_code.Written):
    def embedded(self, ids):
        return nn.functional.dropout(super().embedded(ids))


class Broken(own_code.Written):
    def embedded(self, ids):
        return self.table[ids] + self.no_such_table


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: own_code.TorchLayers(True, causal=False), "sees the future"),
        (PeeksAhead, "sees the future"),
        (lambda: nn.Sequential(nn.Embedding(900, 8), nn.Linear(8, 900)), "No attention was found"),
        (AlwaysDropsOut, "different logits"),
        (lambda: own_code.family("phi").model, "not logits"),
        (Broken, rf"test_own_code.py, line {Broken.embedded.__code__.co_firstlineno + 1}: Attr"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_cause(make, cause):
    with pytest.raises(HeadscopeError, match=cause):
        opened(tiny.scrambled(make()))


class Moody(own_code.Written):
    def forward(self, ids):
        if ids.shape[1] == 4:
            raise ValueError("not four")
        if ids.shape[1] == 6:
            return self.last(self.embedded(ids))
        return super().forward(ids)


class CountedRows(TorchDispatchMode):
    n_rows = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func.overloadpacket in (torch.ops.aten.mm, torch.ops.aten.addmm):
            self.n_rows += len(result)
        return result


@pytest.mark.parametrize(("name", "saving"), [("phi", 2), ("mixtral", 1)])  # experts are run anew
def test_analyses_do_not_repeat_the_rows_before_their_change(name, saving, monkeypatch):
    model = opened(own_code.family(name))
    trace = model.run([*IDS, *IDS])  # too long for a batch of two
    donor = model.run([*IDS, *IDS[:-3], 7, 8, 9])

    def patched():
        with CountedRows() as counter:
            return patching_effects(trace, donor, 5, 6), counter.n_rows

    effects, n_rows = patched()
    monkeypatch.setattr(repeats, "MAX_BYTES", 0)
    model.run(IDS)  # which forgets the rows
    plain_effects, plain_n_rows = patched()
    assert_allclose(effects, plain_effects, atol=1e-5)
    assert abs(effects).max() > 0.01 and 0 < saving * n_rows < plain_n_rows


def test_a_later_fault_is_the_codes_own_and_spoils_nothing():
    model = opened(tiny.scrambled(Moody()))
    before = model.run(IDS).logits()
    with pytest.raises(HeadscopeError, match=r"own code failed.*line \d+: ValueError: not four"):
        model.run(IDS[:4])
    with pytest.raises(HeadscopeError, match="another path"):
        model.run(IDS[:6])
    assert_allclose(model.run(IDS).logits(), before)


def test_the_users_module_is_left_as_it_was_and_its_later_changes_do_not_count(tmp_path):
    module = own_code.written().bfloat16().train().requires_grad_()
    state = copy.deepcopy(module.state_dict())
    with (tmp_path / "log").open("w") as module.log:
        model = opened(module)
    before = model.run(IDS).logits()

    assert module.training and module.table.requires_grad and module.table.dtype == torch.bfloat16
    assert all(torch.equal(state[name], x) for name, x in module.state_dict().items())
    module.requires_grad_(False).table.zero_()
    assert_allclose(model.run(IDS).logits(), before)


def test_other_code_with_the_same_weights_has_its_own_measurements():
    module = own_code.written()
    first = head_scores(opened(module))["previous"]
    module.stack[0].attention.gains[:] = 0
    assert not np.allclose(head_scores(opened(module))["previous"][1], first[1], atol=1e-3)


def test_one_token_is_run_like_any_text():
    module = own_code.family("gpt_bigcode", "sdpa")  # it has a shortcut for a single query
    model = opened(module)
    assert_allclose(model.run([7]).logits(), module(torch.tensor([[7]])).logits[0, 0], atol=1e-4)
    assert_allclose(
        ablation_effects(model.run([7]), 5),
        ablation_effects(model.run([7, 8]), 5, position=0),
        atol=1e-4,
    )


def test_the_limit_is_512_tokens():
    model = opened(tiny.scrambled(own_code.Written(n_ctx=600)))
    assert len(model.run([3] * 512).ids) == 512
    with pytest.raises(HeadscopeError, match="takes 512 tokens"):
        model.run([3] * 513)


class _OneLayerForQKV(own_code.Einsum):
    """Gives one linear layer three matrices in turn, in a way that `fill` chooses."""

    def __init__(self, fill):
        super().__init__()
        self.fill = fill
        self.matrices = nn.Parameter(torch.randn(3, own_code.D, own_code.D))
        self.to_qkv = nn.Linear(own_code.D, own_code.D)

    def forward(self, x):
        vectors = []
        for matrix in self.matrices:
            self.fill(self.to_qkv, matrix)
            vectors.append(self.to_qkv(x).unflatten(-1, (own_code.H, -1)))
        return self.out(self.mix(*vectors).flatten(-2))


@pytest.mark.parametrize(
    "fill",
    [
        lambda layer, matrix: setattr(layer, "weight", nn.Parameter(matrix.clone(), False)),
        lambda layer, matrix: setattr(layer.weight, "data", matrix),
        lambda layer, matrix: layer.weight.data.copy_(matrix),
    ],
    ids=["new", "swapped", "overwritten"],
)
def test_a_sweep_is_right_where_a_module_changes_a_layers_matrix(fill):
    model = opened(tiny.scrambled(own_code.Written(lambda: _OneLayerForQKV(fill))))

    def lead(masks):
        return np.subtract(*model.run(IDS, masks=masks).logits()[[5, 7]])

    expected = [lead({head: "zero"}) - lead({}) for head in model.config.all_heads]
    for _ in range(3):
        assert_allclose(ablation_effects(model.run(IDS), 5, 7).ravel(), expected, atol=1e-3)


def test_products_kept_for_other_lengths_of_text_make_room(monkeypatch):
    layer = nn.Linear(4, 4).requires_grad_(False)
    monkeypatch.setattr(repeats, "MAX_BYTES", 1000)
    products = repeats.RepeatedProducts(layer.parameters())
    n_rows = []

    def linear(x, *parameters):
        n_rows.append(len(x))
        return nn.functional.linear(x, *parameters)

    monkeypatch.setitem(repeats.LINEAR_LAYERS, linear, 0)
    for length in (10, 10, 11, 11, 12, 12, 13, 13):
        x = torch.ones(length, 4)
        result = products.for_call(x)(linear, (x, layer.weight, layer.bias))
        assert torch.equal(result, layer(x)) and products.n_bytes <= 1000
    assert n_rows == [10, 11, 12, 13]


def test_two_threads_do_not_mix_what_a_module_keeps_on_itself():
    class Slow(own_code.Written):
        def forward(self, ids):
            self.x = self.embedded(ids)
            time.sleep(0.002)
            return self.last(self.stack(self.x))

    model = opened(tiny.scrambled(Slow()))
    texts = [IDS[n : n + 9] for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        traces = list(pool.map(model.run, texts))
    for text, trace in zip(texts, traces, strict=True):
        assert_allclose(trace.logits(), model.run(text).logits(), atol=1e-5)
