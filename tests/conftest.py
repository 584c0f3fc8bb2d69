import os
import sys
from functools import cache

import pytest

from headscope.explorer.system import load_libraries_before_qt

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# Qt says that a script has no font while it holds the fonts' lock. pytest-qt's handler would then
# wait for the GIL, which the other thread that draws may hold as it waits for that lock.
os.environ["QT_LOGGING_RULES"] = "qt.text.font.db.info=false"
if sys.platform == "win32":
    os.environ["QT_QPA_FONTDIR"] = os.path.expandvars(r"%WINDIR%\Fonts")  # offscreen Qt has none
    os.environ["HF_HUB_DISABLE_SYMLINKS"] = "1"  # as for a user who is no administrator
os.environ["LANGUAGE"] = "en"  # the window follows the system's language
WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "0"))
if WORKERS:  # torch's threads spin while they wait, so there must be no more than cores
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // WORKERS)))
load_libraries_before_qt()
OTHER_REAL_MODELS = {"distilgpt2", "pythia-70m", "smollm2-135m", "smollm2-135m-instruct"}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests that are marked slow too")


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "real" in item.fixturenames and any(
            x in OTHER_REAL_MODELS for x in map(str, parameters)
        ):
            item.add_marker("slow")
        if (mark := item.get_closest_marker("linux")) and sys.platform != "linux":
            item.add_marker(pytest.mark.skip(f"needs Linux's {mark.args[0]}"))
    if not config.getoption("all"):
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("slow")])
        items[:] = [x for x in items if not x.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test reads or changes the user's measurements or state. Workers share their fits."""
    own = tmp_path_factory.getbasetemp()
    os.environ["HEADSCOPE_CACHE"] = str((own.parent if WORKERS else own) / "cache")
    os.environ["HEADSCOPE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def real(pytestconfig):
    """Real weights by short name. They are downloaded if need be, never skipped."""
    from headscope.models import load

    @cache
    def loaded(name):
        may_load = name in ("gpt2", "toy") or pytestconfig.getoption("all")
        assert may_load, f"Only a test that is marked slow may download {name}."
        return load(name)

    return loaded


@pytest.fixture(scope="session")
def gpt2(real):
    return real("gpt2")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model, by its name in `support.tiny.VARIANTS`."""
    from support.tiny import save_variant

    return cache(lambda name: save_variant(name, tmp_path_factory.mktemp(name)))


@pytest.fixture
def set_home(monkeypatch):
    def to(folder):
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(folder))

    return to


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback, with an empty cache."""
    from support.hub import MockHub

    with MockHub(tmp_path / "hub-cache", monkeypatch) as mock:
        yield mock
