"""Revisions, and model files that load without an error but are of no use. The kit and the build must agree."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import huggingface_hub
import pytest
import transformers
from helpers import ROOT, make_job, train
from language_models import write_tiny_model
from safetensors.torch import load_file, save_file

from dragon_baseline.errors import InputError
from dragon_baseline.learners.encoder.pretrained import Pretrained
from dragon_baseline.learners.prompt.learner import PromptLearner
from dragon_baseline.task.labels import LabelType

pytestmark = pytest.mark.slow

BAKE = str(ROOT / "scripts/image/bake_models.py")
OLD, NEW = "1" * 40, "2" * 40
ENGLISH, RUSSIAN, JUNK = ["the", "no", "cyst"], ["нет", "киста", "узел"], [f"[unused{n}]" for n in range(20)]


def write_encoder(folder, words=ENGLISH, kind=transformers.BertModel, width=8):
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    sizes = {"hidden_size": width, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    kind(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


def rename_weights(folder):
    file = Path(folder, "model.safetensors")
    save_file({f"other.{name[::-1]}": tensor.clone() for name, tensor in load_file(file).items()}, file)


@pytest.fixture
def bake():
    with mock.patch.dict(os.environ):
        return runpy.run_path(BAKE)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A Hugging Face cache that holds org/name at two commits, tagged v1 and main."""
    repository = tmp_path / "cache/models--org--name"
    (repository / "refs").mkdir(parents=True)
    for reference, commit, width in (("v1", OLD, 8), ("main", NEW, 16)):
        write_encoder(repository / "snapshots" / commit, width=width)
        (repository / "refs" / reference).write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    return repository / "snapshots"


@pytest.fixture
def fetch(bake, cache, tmp_path):
    """The build's fetch, with the cache's folders in place of the Hub."""

    def from_cache(loader):
        def load(name, *, revision, cache_dir, **options):
            return loader.from_pretrained(cache / revision, **options)

        return mock.Mock(from_pretrained=load)

    hub = {
        "get_hf_file_metadata": lambda url: mock.Mock(commit_hash=OLD if "/org/name/resolve/v1/" in url else NEW),
        "AutoModel": from_cache(transformers.AutoModel),
        "AutoTokenizer": from_cache(transformers.AutoTokenizer),
    }
    with mock.patch.dict(bake["fetch_encoder"].__globals__, hub):
        yield lambda name: bake["fetch_encoder"](name, tmp_path / "models")


def test_renamed_weights_are_refused_by_name(tmp_path, bake):
    rename_weights(write_encoder(tmp_path / "mine"))
    cause = "lack 21 weights, such as embeddings.LayerNorm.bias"
    for load in (Pretrained.load_backbone, Pretrained.load_frozen):
        with pytest.raises(InputError, match=cause):
            load(Pretrained.find(str(tmp_path / "mine")))
    with pytest.raises(SystemExit, match=cause):
        bake["load_encoder"]("mine", tmp_path)


def test_the_build_does_not_save_random_weights_as_real_ones(cache, fetch):
    rename_weights(cache / NEW)
    with pytest.raises(SystemExit, match="org/name: its files lack 21 weights"):
        fetch("org/name")


@pytest.mark.parametrize(
    ("kind", "words"),
    [("BertForMaskedLM", ENGLISH), ("BertForSequenceClassification", ENGLISH), ("BertModel", RUSSIAN)],
)
def test_a_model_with_a_head_with_no_pooler_or_of_another_script_loads(tmp_path, bake, capsys, kind, words):
    folder = write_encoder(tmp_path / "mine", words, getattr(transformers, kind))
    stored = next(own for name, own in load_file(Path(folder, "model.safetensors")).items() if "word_emb" in name)
    assert Pretrained.find(folder).load_backbone().get_input_embeddings().weight.equal(stored)
    bake["load_encoder"]("mine", tmp_path)
    assert "loads offline" in capsys.readouterr().out


def test_a_tokenizer_that_knows_no_word_is_refused(tmp_path, bake):
    folder, cause = write_encoder(tmp_path / "mine", JUNK), r"reads every word as \[UNK\]"
    with pytest.raises(SystemExit, match=cause):
        bake["load_encoder"]("mine", tmp_path)
    with pytest.raises(InputError, match=cause):
        Pretrained.find(folder)


@pytest.mark.parametrize(
    ("name", "commit", "width"), [("org/name", NEW, 16), ("org/name@v1", OLD, 8), (f"org/name@{OLD}", OLD, 8)]
)
def test_a_revision_chooses_the_files_and_its_commit_is_known(cache, name, commit, width):
    model = Pretrained.find(name)
    assert (model.name, model.revision, model.load_backbone().config.hidden_size) == (name, commit, width)


def test_the_image_records_the_commit_that_it_fetched(cache, fetch, tmp_path):
    fetch("org/name@v1")
    shutil.rmtree(cache.parent)
    for name in ("org/name@v1", "org/name"):  # A subclass may name the model without its revision.
        model = Pretrained.find(name, [str(tmp_path / "models")])
        assert (model.revision, model.config.hidden_size) == (OLD, 8)


def test_a_folder_of_ones_own_has_no_revision_whatever_its_name(tmp_path):
    assert Pretrained.find(write_encoder(tmp_path / "mine@v1")).revision is None


def test_a_language_models_commit_goes_into_its_plan(cache):
    shutil.rmtree(cache / OLD)
    write_tiny_model(cache / OLD)
    job = make_job(LabelType.BINARY, [("A cyst.", True), ("Normal.", False)])
    plan = train(job, PromptLearner, llm="org/name@v1", examples=0, threads=1)[1].plan
    assert (plan["llm"], plan["revision"]) == ("org/name@v1", OLD)


def test_the_build_fetches_without_xet():
    program = (
        "import runpy, sys, unittest.mock as mock;"
        "sys.modules.update(torch=mock.Mock(), transformers=mock.Mock(), safetensors=mock.Mock());"
        f"runpy.run_path({BAKE!r});"
        "from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_XET)"
    )
    environment = {**os.environ, "HF_HUB_DISABLE_XET": "0"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "True\n"
