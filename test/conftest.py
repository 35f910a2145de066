import os
import shutil
import signal

import pytest
from hypothesis import settings
from sheets import SCHEMA, reports, study

import dragon_baseline

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A run that was started in the background ignores Ctrl-C, and would hand that down to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Each worker keeps to its own cores, since two trainings that share cores slow each other far more than twice.
if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
    worker, workers = int(os.environ["PYTEST_XDIST_WORKER"][2:]), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[worker::workers] or cores)


@pytest.fixture(autouse=True)
def strict_and_no_other_settings(monkeypatch):
    """A lost learner fails the test, unless the test is about that and turns strict mode off."""
    for name in [name for name in os.environ if name.startswith("DRAGON_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DRAGON_STRICT", "true")


@pytest.fixture
def logged_warnings(caplog):
    """A function that gives the kit's warnings so far in this test."""
    return lambda: [r.getMessage() for r in caplog.records if (r.name, r.levelname) == ("dragon_baseline", "WARNING")]


@pytest.fixture
def little_work(monkeypatch):
    """Short trials of an encoder's speed, and few steps for its probes."""
    from dragon_baseline.learners.encoder import speed
    from dragon_baseline.learners.encoder.probe import fitting

    monkeypatch.setattr(speed, "TRIAL_ROUNDS", 2)
    for device in speed.TRIAL_TOKENS:
        monkeypatch.setitem(speed.TRIAL_TOKENS, device, 64)
    for name, steps in {"FEWEST_STEPS": 30, "TAG_STEPS": 30, "MOST_STEPS": 100, "TRIAL_STEPS": 1}.items():
        monkeypatch.setattr(fitting, name, steps)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """A folder with the first two layers of a real pretrained encoder."""
    from transformers import AutoModel, AutoTokenizer

    name, folder = "sentence-transformers/all-MiniLM-L6-v2", tmp_path_factory.mktemp("model")
    AutoModel.from_pretrained(name, num_hidden_layers=2).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def browser_page(browser):
    """An empty tab in Chromium. Open a file with `browser_page.goto(path.as_uri())`."""
    page = browser.new_page()
    yield page
    page.close()


@pytest.fixture(scope="session")
def stump(tmp_path_factory):
    from language_models import write_stump

    return write_stump(tmp_path_factory.mktemp("stump"))


@pytest.fixture(scope="session")
def cyst_model(tmp_path_factory):
    return dragon_baseline.fit(reports(), tmp_path_factory.mktemp("cyst"), text="text", label="cyst", learners="sparse")


@pytest.fixture(scope="session")
def study_model(tmp_path_factory):
    """One model for a sheet with every kind of field. Some cells are empty, and one label is wrong."""
    folder, frame = tmp_path_factory.mktemp("study"), study()
    frame.loc[50:, "side"] = ""
    frame.loc[9, "cyst"] = "Nee"
    (folder / "schema.toml").write_text(SCHEMA)
    options = {"text": "text", "schema": folder / "schema.toml", "group": "patient", "learners": "sparse"}
    return dragon_baseline.fit(frame, folder / "model", **options)
