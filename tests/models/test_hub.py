import resource
import shutil

import numpy as np
import psutil
import pytest

from headscope.models import HeadscopeError, load
from headscope.models.sources.catalog import needs_download
from headscope.models.sources.loading import load_work
from support.texts import CAT
from support.tiny import change_config


@pytest.mark.parametrize("name", ["llama", "llama-bfloat16-sharded", "gpt2-bin"])
def test_a_model_is_downloaded_with_progress_and_then_needs_no_network(hub, tiny, name):
    hub.repos["test/tiny"] = tiny(name)
    assert needs_download("test/tiny")
    steps = list(load_work("test/tiny", None, "cpu"))
    assert any(step.doing.startswith("Downloading") and step.fraction == 1 for step in steps)
    hub.requests.clear()
    assert np.array_equal(load("test/tiny").run(CAT).logits(), load(tiny(name)).run(CAT).logits())
    assert not hub.requests


@pytest.mark.parametrize(
    ("fault", "message"),
    [("stall", "stalled"), ("cut", "could not be downloaded"), ("gated", "gated.*hf auth login")],
)
def test_a_failed_download_says_why_and_can_be_retried(hub, tiny, monkeypatch, fault, message):
    hub.repos["test/tiny"], hub.fault = tiny("llama"), fault
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
        with pytest.raises(HeadscopeError, match=message):
            load("test/tiny")
    assert needs_download("test/tiny")
    hub.fault = None
    assert load("test/tiny").config.layers == 3


def test_an_unknown_model_is_a_spelling_mistake(hub):
    with pytest.raises(HeadscopeError, match="called test/nothing"):
        load("test/nothing")


def test_a_full_disk_is_named(hub, tiny):
    hub.repos["test/tiny"] = tiny("llama")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    steps = load_work("test/tiny", None, "cpu")
    with pytest.raises(HeadscopeError, match="disk is full"):
        for _ in steps:
            for child in psutil.Process().children():  # its writes now fail past 100 kB
                child.rlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))


def test_cancelling_a_stalled_download_leaves_nothing_running(hub, tiny):
    hub.repos["test/tiny"], hub.fault = tiny("llama"), "stall"
    steps = load_work("test/tiny", None, "cpu")
    while not any(verb == "GET" and path.endswith("safetensors") for verb, path in hub.requests):
        next(steps)
    steps.close()
    assert not psutil.Process().children()
    hub.fault = None
    assert load("test/tiny").config.layers == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"num_hidden_layers": 10**9}, "of memory is free"), ({"model_type": "bert"}, "bert")],
)
def test_a_model_that_cannot_open_is_refused_before_its_weights(
    hub, tiny, tmp_path, changes, message
):
    hub.repos["test/tiny"] = shutil.copytree(tiny("llama"), tmp_path / "model")
    change_config(hub.repos["test/tiny"], **changes)
    with pytest.raises(HeadscopeError, match=message):
        load("test/tiny")
    assert not any("safetensors" in path for _, path in hub.requests)
