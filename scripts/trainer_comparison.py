"""Compare our encoder with `transformers.Trainer`: the same model, cases and number of updates.

usage: trainer_comparison.py MODEL RESULTS.jsonl JOB... [--seeds 0 1 2] [--layers N] [--cases N]

The Trainer runs twice: with the organisers' settings, and with those settings but our learning rate. A job needs its
suite's ground truth, and a single label of classes or tags. Runs that RESULTS already holds are not repeated.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

from dragon_baseline import metrics
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, Job
from dragon_baseline.task.files import read_job, read_json
from dragon_baseline.task.labels import Label
from dragon_baseline.task.sampling import shuffle

EPOCHS, BASELINE_RATE, IGNORED = 5, 1e-5, -100


def run_kit(job: Job, model: str, layers: int | None, seed: int) -> tuple[list[Label], dict[str, Any]]:
    settings = Settings(model=[model], layers=layers, seed=seed, epochs=EPOCHS, batch_size=8, window=512, focus=False)
    setup = prepare(job, settings.model_copy(update={"time_limit": 1e6}), None)[0]
    clock = Clock.starting_now(1e6)
    plan = EncoderLearner(setup).plan(clock)
    plan["encoder-1"]["recipe"]["dropout"] = True  # as on a GPU
    trained = next(EncoderLearner(setup, plan).attempts(clock)).train()
    return setup.target.decide(trained.model.predict_proba(job.test), job.test), trained.plan


def run_trainer(job: Job, model: str, layers: int | None, seed: int, *, rate: float, updates: int) -> list[Label]:
    is_tags = job.task.label_type.is_tags
    names = sorted({name for case in job.train for name in (case.label if is_tags else [case.label])})
    number = {name: index for index, name in enumerate(names)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def tokenise(case: Case) -> Any:
        return tokenizer(*([case.parts] if is_tags else case.parts), is_split_into_words=is_tags, truncation=True)

    def row(case: Case) -> dict[str, Any]:
        tokens = tokenise(case)
        if not is_tags:
            return {**tokens, "labels": number.get(case.label, 0)}
        words = tokens.word_ids()
        firsts = [word if word != before else None for before, word in zip([None, *words], words, strict=False)]
        return {**tokens, "labels": [IGNORED if w is None else number.get(case.label[w], IGNORED) for w in firsts]}

    transformers.set_seed(seed)
    kind = transformers.AutoModelForTokenClassification if is_tags else transformers.AutoModelForSequenceClassification
    config = transformers.AutoConfig.from_pretrained(model, num_labels=len(names))
    config.num_hidden_layers = layers or config.num_hidden_layers
    network = kind.from_pretrained(model, config=config)
    collator = transformers.DataCollatorForTokenClassification if is_tags else transformers.DataCollatorWithPadding
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=4,
            gradient_accumulation_steps=2,
            learning_rate=rate,
            max_steps=updates,
            warmup_steps=round(0.1 * updates),
            eval_strategy="epoch",
            save_strategy="epoch",
            save_only_model=True,
            load_best_model_at_end=True,
            fp16=torch.cuda.is_available(),
            dataloader_pin_memory=torch.cuda.is_available(),
            seed=seed,
            disable_tqdm=True,
        )
        train, validation = ([row(case) for case in cases] for cases in (job.train, job.validation))
        trainer = transformers.Trainer(network, arguments, collator(tokenizer), train, validation)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()

    @torch.inference_mode()
    def predict(case: Case) -> Label:
        tokens = tokenise(case)
        logits = network.eval()(**{k: torch.tensor([v], device=network.device) for k, v in tokens.items()}).logits[0]
        if is_tags:
            spans = map(tokens.word_to_tokens, range(len(case.parts)))
            return [names[int(logits[span.start].argmax())] if span else "O" for span in spans]
        return logits.softmax(-1)[1].item() if job.task.label_type.is_binary else names[int(logits.argmax())]

    return [predict(case) for case in job.test]


def compare(folder: Path, seed: int, options: argparse.Namespace) -> dict[str, Any]:
    job = read_job(folder)
    train, validation = shuffle(job.train, seed), shuffle(job.validation, seed)
    job = replace(job, train=train[: options.cases], validation=validation[: options.cases and options.cases // 4])
    records = read_json(folder.parents[1] / "ground-truth" / f"{job.task.name}.json")
    truth = {record["uid"]: record[job.task.label_type.label_name] for record in records}
    known = read_json(file) if (file := folder.parents[1] / "scoring.json").is_file() else {}
    scoring = prepare(job, Settings(**known.get(job.task.name, {})), None)[1].scoring

    ours, plan = run_kit(job, options.model, options.layers, seed)
    updates = plan["outcome"]["steps"]
    predictions = {"dragon-kit": ours}
    for name, rate in {"Trainer": BASELINE_RATE, "Trainer at our rate": plan["recipe"]["learning_rate"]}.items():
        predictions[name] = run_trainer(job, options.model, options.layers, seed, rate=rate, updates=updates)
    labels = [truth[case.uid] for case in job.test]
    scores = {name: np.nan_to_num(metrics.score(scoring, labels, own)) for name, own in predictions.items()}
    return {"job": folder.name, "seed": seed, "updates": updates, **scores}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("results", type=Path)
    parser.add_argument("jobs", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--layers", type=int)
    parser.add_argument("--cases", type=int, help="to train on; a quarter as many validate")
    options = parser.parse_args()
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    for folder in options.jobs:
        for seed in options.seeds:
            if not any((row["job"], row["seed"]) == (folder.name, seed) for row in rows):
                rows.append(compare(folder.resolve(), seed, options))
                options.results.write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = pd.DataFrame(rows).drop(columns="seed").groupby("job").mean()
    table.loc["Mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
