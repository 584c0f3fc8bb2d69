"""The .headscope format, and the files that earlier releases saved."""

import json
import random
from dataclasses import fields

import pytest

from headscope.explorer.document import saved
from headscope.explorer.document import state as choices
from headscope.explorer.document.disk import read_text
from headscope.explorer.document.masks import MaskEntry, of_heads
from headscope.explorer.document.model_choice import ModelChoice, OtherModel
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.answer.choices import AnswerChoices
from headscope.explorer.views.circuit.choices import CircuitChoices
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.hand.choices import HandChoices
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.explorer.views.probe.choices import ProbeChoices
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.sources.choices import SourcesChoices, Visit
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models import HeadscopeError, patching_effects
from headscope.models.core.scoring import Memory, Stage
from headscope.models.designs.edits import Table, with_number
from headscope.models.designs.starts import BOOK, STARTS
from headscope.models.designs.tasks import HandTask
from headscope.models.masks import Mode
from headscope.models.tokenizers.base import Anchor, KeptToken
from support.fresh import close
from support.frozen import FROZEN, VERSION_1
from support.texts import CORRUPTED, DRINK, awkward

VERSION_2 = FROZEN / "version-2.headscope"
TEXT = "Café 猫 🙂\nsecond line\n"


def random_state(rng):
    def pick(options):
        return rng.choice(list(options))

    def head():
        return rng.randrange(40), rng.randrange(40)

    def anchor():
        return pick([None, Anchor(rng.randint(-1, 99), rng.randrange(4))])

    def mask():
        layer, number = head()
        return pick(
            [
                MaskEntry(
                    (layer, 50), pick([number, "all"]), pick([*Mode, -1.5]), on=pick([True, False])
                ),
                MaskEntry((layer, layer), "mlp", pick([Mode.MEAN, 0.0]), (anchor(), anchor())),
                MaskEntry(
                    (layer, 50), "all", pick([Mode.MEAN, rng.random()]), (anchor(),), (anchor(),)
                ),
                MaskEntry(
                    (layer, layer), number, keys=(anchor(), anchor()), table=((1.0,), (0.1, 7.0))
                ),
            ]
        )

    values = {
        "model": ModelChoice(awkward(rng), pick([None, 12]), rotary=pick([None, (5e5, 32.0)])),
        "text": awkward(rng, 30) + pick(["", "\r\n", "\0", "\u2028"]),
        "other": pick([None, "", awkward(rng)]),
        "other_model": pick([None, OtherModel(untrained=True), OtherModel(ModelChoice("a/b"), 3)]),
        "kept": tuple(KeptToken(n, n + 1, (7, 8)) for n in range(pick([0, 2]))),
        "other_kept": pick([(), (KeptToken(2, 5, (9,)),)]),
        "side": pick(choices.Side),
        "start_token": pick([True, False]),
        "masks": tuple(mask() for _ in range(rng.randrange(5))),
        "rule_heads": rng.randrange(200),
        "memory": pick([None, Memory(rng.randrange(3), rng.randint(1, 99))]),
        "head": head(),
        "pinned": anchor(),
        "second": anchor(),
        "hide_start": pick([True, False]),
        "view": pick(View),
        "unfolded": pick([(), tuple(choices.Fold)]),
        "grid": choices.GridChoices(pick(Stage), pick(choices.Pattern)),
        "wall": choices.WallChoices(pick(choices.Show), awkward(rng)[:40]),
        "question": choices.Question(awkward(rng), awkward(rng), pick([True, False]), anchor()),
        "temperature": rng.randint(1, 20) / 10,
        "pairs": tuple(
            choices.Pair(*(awkward(rng) for _ in range(4))) for _ in range(pick([0, 2]))
        ),
        "over_pairs": pick([True, False]),
        "pair": rng.randrange(3),
        "step": pick([None, 0, 2**31 - 1]),
        "notes": pick([None, "", awkward(rng)]),
        "design": pick([None, *STARTS, with_number(BOOK, Table.KEY, 0, 1, rng.uniform(-9, 9))]),
    }
    own = [
        StepsChoices(*(pick([True, False]) for _ in range(3)), awkward(rng)),
        SpaceChoices(rng.randint(1, 64), pick([None, (0, 2)])),
        EffectsChoices(pick(Method), pick([(), (Anchor(3),)]), rng.randint(1, 9)),
        CircuitChoices(rng.randint(1, 60), pick([True, False])),
        HandChoices(pick([None, *HandTask]), pick([True, False])),
        AnswerChoices(pick([None, 3]), pick([True, False])),
        LayersChoices(pick([None, 7])),
        ProbeChoices(awkward(rng), rng.randrange(7)),
        ReadChoices(pick(Tint), anchor(), anchor()),
        WriteChoices(rng.randint(1, 256), pick([True, False]), rng.randrange(99), awkward(rng)),
        EvidenceChoices(pick(Listing), awkward(rng), awkward(rng)),
        SourcesChoices(anchor(), tuple(Visit(head(), anchor()) for _ in range(pick([0, 2])))),
    ]
    assert [*values, "choices"] == [field.name for field in fields(State)]
    assert {type(each) for each in own} == {view.choices for view in View} - {None}
    return State(**values).choosing(*own)


def test_any_state_survives_saving_and_opening(tmp_path):
    rng = random.Random(0)
    path = tmp_path / "a.headscope"
    for _ in range(300):
        saved.save(state := random_state(rng), path)
        assert repr(saved.read_file(path).state) == repr(state)


def test_a_version_1_file_opens_whole():
    assert saved.read_file(VERSION_1).state == State(
        model=ModelChoice("gpt2"),
        text=DRINK + "\n猫",
        other="A second sentence",
        question=choices.Question(" Mary", " John", position=Anchor(59, 2)),
        start_token=False,
        masks=tuple(map(MaskEntry.of_head, [(0, 10), (4, 11), (9, 9)], Mode)),
        rule_heads=36,
        head=(9, 6),
        pinned=Anchor(59, 2),
        second=Anchor(5),
        hide_start=True,
        view=View.EFFECTS,
        grid=choices.GridChoices(Stage.CAUSAL, choices.Pattern.CHANGE),
        wall=choices.WallChoices(choices.Show.LINK),
    ).choosing(
        StepsChoices(centre_keys=True),
        SpaceChoices(8, (0, 1)),
        EffectsChoices(Method.PATCH),
    )


@pytest.mark.slow
def test_a_version_1_question_with_no_rival_stays_against_the_average_token(launch, gpt2, tmp_path):
    effects = {"method": "patch", "donor": CORRUPTED}
    values = {"format": "headscope", "version": 1, "text": DRINK, "view": "effects"}
    (path := tmp_path / "a.headscope").write_text(json.dumps(values | {"effects": effects}))
    ui = launch(path).settle()
    assert ui.editors.b.text() == CORRUPTED
    expected = patching_effects(gpt2.run(DRINK), gpt2.run(CORRUPTED), " Mary")
    close(ui.view.map.content.values[:, :12], expected)


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_a_file_with_every_field_opens_whole(version, tmp_path):
    """Never change these files. Saved again, each has every value that it had."""
    path = FROZEN / f"version-{version}-every-field.headscope"
    file = saved.read_file(path)
    saved.save(file.state, again := tmp_path / "a.headscope", file.weights)
    expected = json.loads(path.read_bytes())
    if version <= 5:
        expected |= {"version": 6, "memory": None, "temperature": 1.0, "layers": {"stop": None}}
    if version <= 4:
        expected["steps"]["words"] = ""
        expected["wall"]["word"] = ""
        expected["evidence"]["listing"] = "strongest"
        expected |= {"pair": 0}
        expected["answer"] = {"count": None, "against": False}
        expected |= {"design": None, "hand": {"task": None, "all_words": False}}
        expected["model"] |= {"rotary": None, "divisor": None, "ignore": []}
        for token in (*expected["kept"], *expected["other_kept"]):
            token["opens_chat"] = False
        expected |= {"revision": "", "other_revision": ""}
        expected |= {"other_fingerprint": "", "other_model": None}
        expected["circuit"]["mlps"] = False
    if version <= 3:
        expected["unfolded"] = []
        expected["steps"]["every_key"] = False
        expected["probe"]["back"] = 0
        expected["effects"] |= {"together": [], "layers": 3}
        nothing_else = {"tokens": [], "keys": [], "table": [], "on": True}
        heads = {tuple(map(int, name.split("."))): x for name, x in expected["masks"].items()}
        expected["masks"] = [
            {"layers": [layer, layer], "part": head, "value": mode} | nothing_else
            for (layer, head), mode in heads.items()
        ]
    if version == 2:
        expected["fingerprint"] = ""
        expected["model"]["window"] = None
        expected["question"]["target"] = "|ley"
        expected["pairs"][1]["target"] = "|52"
    assert json.loads(again.read_bytes()) == expected


def test_the_newest_frozen_file_has_every_field_away_from_its_default():
    frozen = json.loads((FROZEN / f"version-{saved.VERSION}-every-field.headscope").read_bytes())

    def at_default(values, defaults):
        for name, default in defaults.items():
            if isinstance(default, dict):
                yield from at_default(values[name], default)
            elif values[name] == default:
                yield name

    assert list(at_default(frozen, json.loads(saved.encode(State())))) == ["format", "version"]


def test_a_version_4_file_shows_the_pair_that_its_texts_are():
    pairs = [{"text": text, "other": "", "target": "is"} for text in ("a cat", "a dog")]
    values = {"format": "headscope", "version": 4, "view": "effects", "over_pairs": True}
    for own, on_show in (("a dog", "a dog"), ("my own", "a cat")):
        state = saved.decode(json.dumps(values | {"text": own, "pairs": pairs}), "").state
        assert (state.text, state.a.text) == (own, on_show)


@pytest.mark.parametrize(("show", "listing"), [("whole pattern", "favoured"), ("kind", "wrongest")])
def test_a_version_4_file_on_a_display_that_is_gone_opens_on_the_nearest(show, listing):
    values = {"format": "headscope", "version": 4, "text": State.text, "wall": {"show": show}}
    values["evidence"] = {"listing": listing, "name": "a.txt", "text": "Mine."}
    assert saved.decode(json.dumps(values), "").state == State().choosing(
        EvidenceChoices(Listing.STRONGEST, "a.txt", "Mine.")
    )


def test_a_version_2_file_opens_whole():
    assert saved.read_file(VERSION_2).state == State(
        text=DRINK,
        other=CORRUPTED,
        start_token=True,
        side=choices.Side.DIFFERENCE,
        masks=of_heads([(0, 10)], Mode.MEAN),
        head=(9, 9),
        view=View.CIRCUIT,
        question=choices.Question(" Mary", "", True, Anchor(56)),
        pairs=(choices.Pair("The keys", "The key", " are", " is"), choices.Pair("猫", "狗", "|a")),
        over_pairs=True,
    ).choosing(
        EffectsChoices(Method.TOKENS),
        CircuitChoices(30),
        SourcesChoices(Anchor(14), (Visit((8, 6), Anchor(3), None, Anchor(-1)),)),
    )


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_a_saved_file_is_known_under_another_name_and_reformatted(tmp_path, name):
    values = json.loads(VERSION_1.read_bytes())
    (tmp_path / name).write_text(json.dumps(values, sort_keys=True, separators=",:"))
    assert saved.read_file(tmp_path / name).state == saved.read_file(VERSION_1).state


def test_only_our_error_comes_out_of_a_mangled_file():
    rng = random.Random(0)
    refused = 0
    junk = [
        None,
        True,
        -2,
        0,
        10**400,
        0.5,
        "",
        "\ud800",
        "9" * 5000,
        [],
        [1, 2],
        [[], {}],
        {},
        {"1.1": []},
    ]
    for _ in range(3000):
        values = json.loads(rng.choice([VERSION_1, VERSION_2]).read_text("utf-8"))
        place = rng.choice(
            [values, *(value for value in values.values() if isinstance(value, dict))]
        )
        place[rng.choice([*place, awkward(rng, 2)])] = rng.choice(junk)
        text = json.dumps(values)
        try:
            state = saved.decode(
                text[: rng.choice([None] * 9 + [rng.randrange(len(text))])], "a"
            ).state
            assert saved.decode(saved.encode(state).decode(), "a").state == state
        except HeadscopeError as error:
            assert len(str(error)) < 400
            refused += 1
    assert 2000 < refused < 3000


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_text_files_read_the_same_however_they_were_saved(tmp_path, encoding, newline):
    (path := tmp_path / "a.txt").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path) == (TEXT, "")
    path.write_bytes(VERSION_1.read_text("utf-8").replace("\n", newline).encode(encoding))
    assert saved.read_file(path).state == saved.read_file(VERSION_1).state
