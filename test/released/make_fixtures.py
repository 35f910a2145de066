"""Write the fixtures of this folder. Run it with the release that is to be pinned; README.md says how."""

import json
import os
import random
import re
import runpy
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pandas as pd

SIDES = ["links", "rechts", "re", "beide"]
GRADES = ["geen", "licht", "ernstig"]

# For each model: its columns, and the learners that get a model of their own.
MODELS = {
    "yes-no": ("--label fluid", ["sparse", "encoder", "prompt"]),
    "classes": ("--label side", ["sparse"]),
    "ordered": ("--label nodules --type ordered", ["sparse"]),
    "list": ("--label findings --type list", ["sparse"]),
    "pair": ("--text question --label is_large", ["sparse", "encoder"]),
    "number": ("--label total --type number", ["sparse", "prompt"]),
    "numbers": ("--label first --label second --type number", ["sparse", "encoder"]),
    "entities": ("--label spans", ["sparse", "encoder", "prompt"]),
}
SETTINGS = {
    "sparse": "",
    "encoder": 'model = ["encoder"]\nmax_encoders = 1\nepochs = 20\nlearning_rate = 0.01\nwindow = 32\n',
    "prompt": 'llm = "llm"\nexamples = 1\nllm_tuning = false\n',
}


def dragon(command):
    with mock.patch.object(sys, "argv", ["dragon", *command.split()]):
        try:
            runpy.run_module("dragon_baseline", run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, command


def invent_row(number):
    """The reports hold words that the release misreads, such as `een`, `once` and `re-excisie`, to pin that too."""
    chance = random.Random(number)
    side, grade, fluid = chance.choice(SIDES), chance.choice(GRADES), chance.random() < 0.5
    sizes = [chance.randint(3, 40) for _ in range(chance.randint(1, 3))]
    lesions = [f"{'I' * at}: Een nodus {side} van {size} mm." for at, size in enumerate(sizes, start=1)]
    aside = chance.choice(["Once daags re-excisie.", "Rechtstreeks 1.250.000 cellen.", "Twee van 2,5 x 245 500."])
    text = f"{' '.join(lesions)}\nEmfyseem {grade}. {'Wel' if fluid else 'Geen'} vocht. {aside}"
    asked = chance.randrange(len(sizes))
    return {
        "id": f"{number:03}",
        "text": text,
        "question": "I" * (asked + 1),
        "fluid": "ja" if fluid else "nee",
        "side": side,
        "nodules": len(sizes),
        "findings": "; ".join(["vocht"] * fluid + ["emfyseem"] * (grade != "geen")) or "none",
        "is_large": "ja" if sizes[asked] > 20 else "nee",
        "total": sum(sizes),
        "first": sizes[0],
        "second": sizes[1] if len(sizes) > 1 else "",
        "spans": json.dumps([[*found.span(), "maat"] for found in re.finditer(r"\d+ mm", text)]),
    }


def write_random_models(texts):
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    torch.manual_seed(0)
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    marks = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    words = [*marks.values(), *sorted(set(re.findall(r"[^\W\d]+|\S", " ".join(texts))))]
    splitter = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="[UNK]"))
    splitter.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), pre_tokenizers.Digits(True)])
    splitter.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, **marks).save_pretrained("encoder")
    config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=64, **shape)
    transformers.BertModel(config).save_pretrained("encoder")

    signs = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "</s>"]
    splitter = Tokenizer(models.BPE({sign: at for at, sign in enumerate(signs)}, []))
    splitter.pre_tokenizer, splitter.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, eos_token="</s>").save_pretrained("llm")
    config = transformers.LlamaConfig(vocab_size=len(signs), tie_word_embeddings=True, initializer_range=0.5, **shape)
    transformers.LlamaForCausalLM(config).save_pretrained("llm")


def write_models():
    for learner, settings in SETTINGS.items():
        Path(f"{learner}.toml").write_text(f'learners = ["{learner}"]\ntime_limit = 9000\n{settings}')
    for kind, (columns, learners) in MODELS.items():
        for learner in learners:
            folder = f"models/{kind}-{learner}"
            dragon(f"fit labelled.csv {folder} --id id --text text {columns} --settings {learner}.toml")
            dragon(f"predict {folder} new.csv {folder}.jsonl")
            Path(folder, "README.md").unlink()
    with mock.patch.object(Path, "unlink"):  # this keeps the partial result, as a kill would
        dragon("predict models/yes-no-sparse new.csv predicted.jsonl")


def write_numbered_job(rows):
    """Entities that are numbered by their lesion, which only a job can have."""

    def case(row):
        words, lesion, tags = row["text"].split(), 0, []
        for word, following in zip(words, [*words[1:], ""], strict=True):
            lesion += word.startswith("I")
            tags.append([f"B-{lesion}-maat" if following == "mm." else f"I-{lesion}-maat" if word == "mm." else "O"])
        return {"uid": row["id"], "text_parts": words, "multi_label_named_entity_recognition_target": tags}

    cases = list(map(case, rows))
    names = {"input_name": "text_parts", "label_name": "multi_label_named_entity_recognition_target"}
    files = {
        "task-configuration": {"jobid": 1, "task_name": "Task900_lesions", **names},
        "training-dataset": cases[:24],
        "validation-dataset": cases[24:30],
        "test-dataset": [{"uid": own["uid"], "text_parts": own["text_parts"]} for own in cases[30:36]],
    }
    Path("numbered").mkdir()
    for name, content in files.items():
        Path(f"numbered/nlp-{name}.json").write_text(json.dumps(content))


def write_runs():
    from dragon_baseline import DragonBaseline

    dragon("import labelled.csv suite --id id --text text --label first --label second --type number --task Task901")
    for later in Path("suite/input").glob("*-fold[1-4]"):
        shutil.rmtree(later)
    for learner in ("sparse", "encoder"):
        dragon(f"benchmark suite results/{learner} --settings {learner}.toml")
        (job,) = Path("results", learner).glob("*-fold0")
        (job / "log.txt").unlink()
        record = json.loads((job / "job.json").read_text())
        (job / "job.json").write_text(json.dumps(record | {"host": "localhost"}, indent=1))
    write_comparison()
    with mock.patch.dict(os.environ, DRAGON_LEARNERS="sparse"):
        DragonBaseline("numbered", "numbered/output", "numbered").process()


def write_comparison():
    """Both runs are flawless, so some of the truth is changed to give the intervals a width."""
    path = Path("suite/ground-truth/Task901.json")
    cases = json.loads(path.read_text())
    for case in cases[::3]:
        case["multi_label_regression_target"][0] += 9
    path.write_text(json.dumps(cases))
    dragon("compare suite results/sparse results/encoder --resamples 200 --json compared.json")


def write_extractions():
    with mock.patch.object(Path, "unlink"):
        dragon("extract new.csv extracted.csv --schema schema.toml --text text --llm models/yes-no-prompt/prompt/llm")
    dragon("evaluate truth.csv first-rater.csv second-rater.csv --schema schema.toml --json evaluated.json")


def main():
    rows = list(map(invent_row, range(46)))
    pd.DataFrame(rows[:40]).to_csv("labelled.csv", index=False)
    pd.DataFrame(rows[40:])[["id", "text", "question"]].to_csv("new.csv", index=False)
    write_random_models([row["text"] for row in rows])
    write_models()
    write_numbered_job(rows)
    write_runs()
    write_extractions()
    shutil.rmtree("llm")
    for leftover in ["labelled.csv", *Path().glob("**/.*.lock"), *(f"{learner}.toml" for learner in SETTINGS)]:
        with suppress(FileNotFoundError):
            Path(leftover).unlink()


if __name__ == "__main__":
    main()
