import json
import os
import re
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from headscope.models import HeadscopeError, load
from headscope.models.loading import fetch, leftovers
from headscope.models.loading import hub as downloads
from headscope.models.loading.catalog import needs_download
from headscope.models.loading.load import load_work
from support.hub import SocksProxy
from support.texts import CAT
from support.tiny import change_config


@pytest.mark.slow
@pytest.mark.parametrize("name", ["llama", "llama-bfloat16-sharded", "gpt2-bin"])
def test_a_model_is_downloaded_with_progress_and_then_needs_no_network(hub, tiny, name):
    hub.repos["test/tiny"] = tiny(name)
    assert needs_download("test/tiny")
    steps = list(load_work("test/tiny", None, "cpu"))
    assert any(step.doing.startswith("Downloading") and step.fraction == 1 for step in steps)
    hub.requests.clear()
    assert np.array_equal(load("test/tiny").run(CAT).logits(), load(tiny(name)).run(CAT).logits())
    assert not hub.requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [("stall", "stalled"), ("cut", "could not be downloaded"), ("gated", "gated.*hf.* auth login")],
)
def test_a_failed_download_says_why_and_can_be_retried(hub, tiny, monkeypatch, fault, message):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = fault
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
        with pytest.raises(HeadscopeError, match=message):
            load("test/tiny")
    assert needs_download("test/tiny")
    hub.fault = None
    assert load("test/tiny").config.n_layers == 3


@pytest.mark.slow
def test_a_slow_download_reports_its_progress_all_the_way(hub, tiny):
    hub.repos["test/tiny"] = tiny("llama")
    hub.is_slow = lambda: True
    steps = load_work("test/tiny", None, "cpu")
    fractions = {step.fraction for step in steps if "model.safetensors," in step.doing}
    assert len(fractions) > 4


@pytest.mark.slow
@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_broken_download_goes_on_where_it_was(hub, tiny, is_damaged):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = "stall"
    steps = load_work("test/tiny", None, "cpu")
    while not [x for x in hub.cache.rglob("*.headscope-part") if hub.starts and x.stat().st_size]:
        next(steps)
    steps.close()
    (part,) = hub.cache.rglob("*.headscope-part")
    size = part.stat().st_size
    if is_damaged:
        part.write_bytes(bytes(size))
    hub.fault = None
    assert np.array_equal(
        load("test/tiny").run(CAT).logits(), load(tiny("llama")).run(CAT).logits()
    )
    assert hub.starts == ([0, size, 0] if is_damaged else [0, size]) and not part.exists()


@pytest.mark.slow
def test_a_mirror_gets_the_token_only_if_it_needs_it_and_the_user_agrees(hub, tiny, monkeypatch):
    hub.repos |= {"test/open": tiny("llama"), "test/gated": tiny("llama")}
    monkeypatch.delenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    hub.fault = "gated"
    with pytest.raises(HeadscopeError, match=r"HEADSCOPE_TRUSTED_MIRROR=http://127.0.0.1"):
        load("test/gated")
    monkeypatch.setenv("HEADSCOPE_TRUSTED_MIRROR", os.environ["HF_ENDPOINT"])
    hub.fault = None
    assert load("test/open") and not hub.tokens
    hub.fault = "gated"
    assert load("test/gated") and hub.tokens == {"Bearer hf_made_up"}


def test_an_unknown_model_is_a_spelling_mistake(hub):
    with pytest.raises(HeadscopeError, match="called test/nothing"):
        load("test/nothing")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("silent", "has not answered.*HF_ENDPOINT"),
        ("busy", "limiting requests"),
        ("private", "If it is private, log in with"),
        ("token", "refuses your token"),
    ],
)
def test_a_hub_that_is_silent_busy_or_closed_is_named(hub, tiny, monkeypatch, fault, message):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = fault
    doing = set()
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(downloads, "QUIET", 1)
    with pytest.raises(HeadscopeError, match=message) as raised:
        for step in load_work("test/tiny", None, "cpu"):
            doing.add(step.doing)
            if step.doing == "Waiting for the hub" and len(hub.requests) > (fault == "busy"):
                monkeypatch.setattr(downloads, "SILENT", 4)
    assert "Waiting for the hub" in doing or fault in ("private", "token")
    for command in re.findall("`(.*) auth login`", str(raised.value)):
        assert Path(command.strip('"')).is_file()


@pytest.mark.slow
def test_a_download_is_tried_again_without_xet(hub, tiny, monkeypatch):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = "xet"
    monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
    monkeypatch.setenv("HF_XET_CACHE", str(hub.cache / "xet"))
    monkeypatch.setenv("HF_XET_TELEMETRY_ENABLED", "0")
    assert load("test/tiny").config.n_layers == 3
    assert any("xet-read-token" in path for _, path in hub.requests)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_download_goes_through_a_socks_proxy(hub, tiny, monkeypatch, scheme):
    hub.repos["test/tiny"] = tiny("llama")
    for name in [x for x in os.environ if x.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with SocksProxy(hub) as proxy:
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        assert load("test/tiny").config.n_layers == 3 and proxy.count
        proxy.shutdown()


@pytest.mark.linux("limit on a file's size")
def test_a_full_disk_is_named(hub, tiny):
    import resource

    hub.repos["test/tiny"] = tiny("llama")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    steps = load_work("test/tiny", None, "cpu")
    with pytest.raises(HeadscopeError, match="disk is full"):
        for _ in steps:
            for child in psutil.Process().children():  # its writes now fail past 100 kB
                child.rlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))


@pytest.mark.slow
def test_cancelling_a_stalled_download_leaves_nothing_running(hub, tiny):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = "stall"
    steps = load_work("test/tiny", None, "cpu")
    while not any(verb == "GET" and path.endswith("safetensors") for verb, path in hub.requests):
        next(steps)
    steps.close()
    assert not psutil.Process().children()
    hub.fault = None
    assert load("test/tiny").config.n_layers == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"intermediate_size": 10**9}, "of memory is free"), ({"model_type": "bert"}, "bert")],
)
def test_a_model_that_cannot_open_is_refused_before_its_weights(
    hub, tiny, tmp_path, changes, message
):
    hub.repos["test/tiny"] = shutil.copytree(tiny("llama"), tmp_path / "model")
    change_config(hub.repos["test/tiny"], **changes)
    with pytest.raises(HeadscopeError, match=message):
        load("test/tiny")
    assert not any("safetensors" in path for _, path in hub.requests)


@pytest.mark.slow
def test_a_revision_opens_however_it_is_named(hub, tiny):
    hub.repos |= {"test/tiny": tiny("llama"), "test/tiny@step10": tiny("neox")}
    early = load(tiny("neox")).run(CAT).logits()
    assert np.array_equal(load("test/tiny", revision="step10").run(CAT).logits(), early)
    hub.requests.clear()
    link = "https://huggingface.co/test/tiny"
    for source in (
        "test/tiny@step10",
        f"{link}/tree/step10",
        f"{link}/blob/step10/config.json?x=1",
    ):
        assert np.array_equal(load(source).run(CAT).logits(), early)
    assert not hub.requests
    assert not np.array_equal(load(f"{link}/").run(CAT).logits(), early)
    for source, revision, message in [
        ("test/tiny", "step11", "no such revision"),
        ("test/tiny", "../x", "not a revision"),
        (tiny("llama"), "main", "Only a model from the hub"),
    ]:
        with pytest.raises(HeadscopeError, match=message):
            load(source, revision=revision)


def test_gpt2_that_is_cached_under_its_old_name_is_not_downloaded_again(hub, tiny):
    shutil.copytree(tiny("gpt2"), hub.cache / "models--gpt2" / "snapshots" / ("b" * 40))
    (refs := hub.cache / "models--gpt2" / "refs").mkdir()
    (refs / "main").write_text("b" * 40)
    assert load("gpt2").config.n_layers == 3
    assert not hub.requests


def test_progress_over_xet_never_goes_back_and_a_full_disk_is_named(capsys, monkeypatch):
    monkeypatch.setattr(fetch, "REPORT_EVERY", 0)
    with XetDownloadProgressReporter(
        reconstruction_desc="", total=100, log_level=0, tqdm_class=fetch.Counter
    ) as reporter:
        for arrived, written in [(30, 0), (60, 10), (70, 40), (110, 100)]:
            report = SimpleNamespace(
                total_bytes=100,
                total_bytes_completed=written,
                total_bytes_completion_rate=1.0,
                total_transfer_bytes=110,
                total_transfer_bytes_completed=arrived,
                total_transfer_bytes_completion_rate=1.0,
            )
            reporter.update_progress(report)
    done = [json.loads(line)["done"] for line in capsys.readouterr().out.splitlines()]
    assert done == sorted(done) and (done[0], done[-1]) == (30, 100)
    error = RuntimeError("Data processing error: IO Error: No space left on device (os error 28)")
    assert "disk is full" in fetch.explain("a/b", error)


def wait_for(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.05)
    pytest.fail("it never happened")


@pytest.mark.slow
@pytest.mark.parametrize("killed", ["parent", "both"])
def test_a_download_that_is_killed_leaves_nothing_of_ours_behind(hub, tiny, killed):
    hub.repos["test/tiny"] = tiny("llama")
    hub.fault = "stall"
    code = (
        "from headscope.models.loading import hub, catalog\n"
        "list(hub.download(catalog.Repo('test/tiny'), ['model.safetensors']))"
    )
    with psutil.Popen([sys.executable, "-c", code]) as parent:
        (partial,) = wait_for(lambda: list(hub.cache.rglob("*.incomplete")))
        (others := partial.with_name("of-another-program.incomplete")).touch()
        (child,) = parent.children()
        if killed == "both":
            parent.suspend()
            child.kill()
        parent.kill()
    wait_for(lambda: not leftovers.is_running(child.pid))
    assert partial.exists() == (killed == "both" or sys.platform == "win32")  # there it was open
    hub.fault = None
    load("test/tiny")
    assert list(hub.cache.rglob("*.incomplete")) == [others]
