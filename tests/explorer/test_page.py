"""The page to hand on, in a real browser, and `show`, from a real kernel."""

import html
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.document.example import JORDAN
from headscope.explorer.document.state import Side
from headscope.explorer.panels.words import percent
from headscope.models import load, where_it_matters
from support import oracle
from support.browser import chromium
from support.driver import RIGHT
from support.screen import virtual_screen
from support.texts import CAT

TEXT = "a </script><!-- <img src=x onerror=alert(1)> $DATA 猫 the"
USE = """<script>
const at = (query, key) => {
  const box = $("grid").getBoundingClientRect();
  const place = t => (EDGE + (t + 0.5) * cell) * box.width / SIDE;
  return { clientX: box.left + place(key), clientY: box.top + place(query) };
};
const hover = (...place) => {
  $("grid").dispatchEvent(new MouseEvent("mousemove", at(...place)));
  return $("hover").textContent;
};
const background = () => getComputedStyle(document.body).backgroundColor;
const seen = { labels: chips.map(chip => chip.textContent), first: $("title").textContent };
seen.light = background();
tiles[2 * 4 + 3].click();
Object.assign(seen, { weight: hover(9, 7), future: hover(2, 5), distant: hover(9, 1) });
$("grid").dispatchEvent(new MouseEvent("click", at(3, 0)));
$("theme").click();
Object.assign(seen, { then: $("title").textContent, dark: background() });
Object.assign(seen, { caption: $("caption").textContent, images: document.images.length });
seen.fetched = performance.getEntriesByType("resource").length;
document.body.dataset.seen = JSON.stringify(seen);
</script>"""


@pytest.mark.linux("chromium")
@pytest.mark.slow
def test_the_page_answers_hovers_and_clicks_and_keeps_text_as_text(launch, tiny, tmp_path, answer):
    ui = launch(TEXT, "--model", tiny("gemma"), "--head", "1.2").settle()
    path = answer(tmp_path / "a.html")
    ui.click_head((0, 1), RIGHT).settle().choose("A web page to share")
    assert not re.search("https?:", path.read_text("utf-8"))
    path.write_text(path.read_text("utf-8") + USE, "utf-8")
    seen = json.loads(
        html.unescape(re.search('data-seen="(.*?)"', chromium(path, "--dump-dom"))[1])
    )
    trace = load(tiny("gemma")).run(TEXT, masks={(0, 1): "zero"})
    assert seen["labels"] == trace.labels
    assert seen["first"] == "What “·the” attends to in L1 H2"
    assert seen["then"] == f"What “{trace.labels[3]}” attends to in L2 H3"
    assert float(seen["weight"].split()[-1]) == pytest.approx(
        trace.attention((2, 3))[9, 7], abs=1e-4
    )
    assert seen["future"].endswith("in the future") and seen["distant"].endswith("too far back")
    assert (seen["light"], seen["dark"]) == ("rgb(255, 255, 255)", "rgb(29, 31, 41)")
    assert "L0 H1 (off)" in seen["caption"] and seen["images"] == seen["fetched"] == 0


@pytest.mark.linux("chromium")
@pytest.mark.slow
def test_several_traces_show_themselves_on_one_page(real, tmp_path):
    first, second = (real("toy").run(text)._repr_html_() for text in (CAT, "</iframe>a dog"))
    (path := tmp_path / "a.html").write_text(f"<meta charset=utf-8>{first}{second}", "utf-8")
    chromium(
        path,
        f"--screenshot={tmp_path / 'a.png'}",
        "--window-size=1000,1500",
        # In processes of their own, the frames may not be painted yet on a busy machine.
        "--disable-features=IsolateSandboxedIframes",
        "--virtual-time-budget=3000",
    )
    picture = Image.open(tmp_path / "a.png").convert("RGB")
    halves = [picture.crop((0, top, 1000, top + 600)) for top in (0, 660)]
    assert all((67, 39, 189) in {colour for _, colour in half.getcolors(10**6)} for half in halves)
    assert halves[0].tobytes() != halves[1].tobytes()


def test_a_page_takes_128_tokens(qapp, tiny, tmp_path, capsys):
    flags = ["--model", str(tiny("gpt2")), f"--export={tmp_path / 'a.html'}"]
    assert cli.main([" the" * 127, *flags]) == 0
    assert cli.main([" the" * 128, *flags]) == 2
    assert "up to 128 tokens" in capsys.readouterr().err
    assert "up to 128 tokens" in load(tiny("gpt2")).run(" the" * 128)._repr_html_()


@contextmanager
def kernel(**variables):
    """Gives a function that runs a cell, and gives what the cell would show."""
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {k: v for k, v in os.environ.items() if k not in unset} | variables
    manager, client = start_new_kernel(env=environment, startup_timeout=120)

    def run(code):
        shown = {}
        reply = client.execute_interactive(
            code, timeout=180, output_hook=lambda out: shown.update(out["content"].get("data", {}))
        )
        assert reply["content"]["status"] == "ok", reply["content"]
        return shown

    run(f"import sys; sys.path[:0] = {sys.path!r}; from headscope.explorer import show")
    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.linux("lack of a display")
@pytest.mark.slow
def test_with_no_display_show_gives_the_page(tmp_path):
    with kernel(IPYTHONDIR=str(tmp_path)) as run:
        shown = run("show('toy', 'a dog')")
        assert "iframe" in shown["text/html"] and len(shown["text/plain"]) < 100
        assert (
            "iframe" in run("from headscope.models import load; load('toy').run('a')")["text/html"]
        )


@pytest.mark.linux("Xvfb and xdotool")
@pytest.mark.slow
def test_show_opens_a_module_beside_a_kernel_that_stays_free_and_survives(tmp_path, tiny):
    home = tmp_path / "home"
    text = "--the fat cat"
    with (
        virtual_screen() as display,
        kernel(DISPLAY=display, HEADSCOPE_HOME=str(home), IPYTHONDIR=str(tmp_path)) as run,
    ):
        run("from transformers import AutoModelForCausalLM as Auto")
        run(f"show(Auto.from_pretrained({str(tiny('gemma'))!r}), {text!r})")
        own = int(run("import os; os.getpid()")["text/plain"])
        (window,) = [p for p in psutil.Process(own).children() if "headscope" in str(p.cmdline())]
        try:
            search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "^headscope$"]
            subprocess.run(search, env=os.environ | {"DISPLAY": display}, check=True, timeout=120)
            assert run("'PySide6' in sys.modules")["text/plain"] == "False"
            while "Gemma3ForCausalLM" not in "".join(
                p.read_text("utf-8") for p in home.glob("*.ini")
            ):
                assert window.is_running()  # a model is listed as recent once it is open
                time.sleep(0.2)
            while window.is_running() and not (home / "last.headscope").exists():
                time.sleep(0.2)  # it is written once a second
            state = saved.read_file(home / "last.headscope").state
        finally:
            window.kill()
        assert run("6 * 7")["text/plain"] == "42"
    assert state.text == text
    logits = (
        load(source).run(CAT).logits().tolist()
        for source in (Path(state.model.source), tiny("gemma"))
    )
    assert next(logits) == next(logits)


STUDY = """<script>
const words = parts => [...parts].map(part => part.textContent);
const rows = () => [...$("guesses").rows].slice(1).map(row => words(row.cells));
const seen = { notes: $("notes").textContent, images: document.images.length, before: rows() };
choices[1].click();
tiles[1 * 4 + 2].click();
$("switch").click();
Object.assign(seen, { labels: words(chips), off: rows(), arcs: $("arcs").children.length });
Object.assign(seen, { sentence: $("sentence").textContent, room: innerWidth });
seen.width = document.documentElement.scrollWidth;
seen.fetched = performance.getEntriesByType("resource").length;
parent.postMessage(JSON.stringify(seen), "*");
</script>"""
# A headless window cannot be as narrow as a phone, but a frame in it can.
PHONE = """<meta charset=utf-8><body>
<script>onmessage = e => document.body.dataset.seen = e.data</script>
<iframe style="width: 360px; height: 700px; border: 0" srcdoc="{}"></iframe>"""


@pytest.mark.linux("chromium")
@pytest.mark.slow
def test_a_lesson_on_a_phone_shows_what_switching_a_head_off_does(launch, tiny, tmp_path, answer):
    notes = f"Which head matters?\n<b>{TEXT}</b> {'x' * 200}"
    other = "the cat of a " * 6
    ui = launch("a dog of", "--compare", other, "--model", tiny("llama"), "--mask", "0.1").settle()
    ui.store.update(notes=notes)
    plain = answer(tmp_path / "plain.html")
    ui.settle().choose("A web page to share")
    path = answer(tmp_path / "a.html")
    ui.choose("A page with a lesson")
    assert "your notes, both your texts" in ui.error
    assert "Which head matters" not in plain.read_text("utf-8")
    page = path.read_text("utf-8")
    assert not re.search("https?:", page)
    path.write_text(PHONE.format(html.escape(page + STUDY)), "utf-8")
    dom = chromium(path, "--dump-dom", "--virtual-time-budget=3000")
    seen = json.loads(html.unescape(re.search('<body data-seen="(.*?)"', dom)[1]))
    assert seen["notes"] == notes and seen["images"] == seen["fetched"] == 0
    assert seen["width"] <= seen["room"] == 360

    model = load(tiny("llama"))
    trace = model.run(other, masks={(0, 1): "zero"})
    assert seen["labels"] == trace.labels
    assert seen["arcs"] == (trace.attention((1, 2))[-1, :-1] >= 0.01).sum() > 0
    before, after = (
        oracle.run(oracle.oracle(tiny("llama")), trace.ids, off).logits[0, -1].softmax(0)
        for off in ({(0, 1): 0.0}, {(0, 1): 0.0, (1, 2): 0.0})
    )
    tokens = dict.fromkeys([*before.topk(5).indices.tolist(), int(after.argmax())])
    assert seen["off"] == [
        [model.tokenizer.label(n), percent(after[n]), percent(before[n]), ""] for n in tokens
    ]
    assert len(seen["before"]) == 5 and seen["before"][0][:2] != seen["off"][0][::2]
    ui.store.update(head=(1, 2), side=Side.B)
    on_card = ui.settle().window.heads.card.rule.text()
    assert on_card and on_card in seen["sentence"]


LAPTOP = """<script>
tiles[9 * 12 + 8].click();
const seen = { said: [$("title").textContent, $("detail").textContent], room: innerHeight };
seen.passages = [...$("passages").querySelectorAll("p")].map(line => line.textContent);
seen.bottom = Math.max(...tiles.map(tile => tile.getBoundingClientRect().bottom));
document.body.dataset.seen = JSON.stringify(seen);
</script>"""


@pytest.mark.linux("chromium")
@pytest.mark.slow
def test_a_lesson_has_the_windows_words_and_passages_and_fits_a_laptop(ui, gpt2, tmp_path, answer):
    path = answer(tmp_path / "a.html")
    ui.replace_text(JORDAN).choose("A page with a lesson").click_head((9, 8)).settle()
    path.write_text(path.read_text("utf-8") + LAPTOP, "utf-8")
    dom = chromium(path, "--dump-dom", "--window-size=1280,720")
    seen = json.loads(html.unescape(re.search('data-seen="(.*?)"', dom)[1]))
    assert seen["said"] == [ui.window.text.heading.text(), ui.window.text.share.text()]
    assert seen["bottom"] <= seen["room"] <= 720
    passages = where_it_matters(gpt2, (9, 8))
    assert len(seen["passages"]) == ui.card.passages.table.count > 0
    assert all(
        f"{x.chance:.0%}" in line for x, line in zip(passages, seen["passages"], strict=False)
    )


def test_the_command_writes_a_lesson_and_says_what_is_in_it(qapp, tiny, tmp_path, capsys):
    path = tmp_path / "a.html"
    for model, has_next in (tiny("gpt2"), True), ("toy", False):
        assert cli.main(["a cat", f"--model={model}", f"--export={path}", "--lesson"]) == 0
        assert ("each head switched off" in capsys.readouterr().err) == has_next
        assert ('"without": [' in path.read_text("utf-8")) == has_next
    assert cli.main([f"--export={tmp_path / 'a.svg'}", "--lesson"]) == 2
