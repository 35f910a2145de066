"""Train and apply one system, in the environment that it is installed in.

usage: systems.py SYSTEM TASK.json RESULT.json SECONDS

Each peer keeps the settings that its documentation recommends, except that the clock ends its training. Like the
kit, those with a transformer leave the word embeddings frozen, which would otherwise take most of each step.
"""

import json
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Task = dict[str, Any]
Predict = Callable[[list[str]], list[Any]]
# In a minute on a CPU, larger models do not get through an epoch.
SMALL_MODELS = {"en": "all-MiniLM-L6-v2", "es": "paraphrase-multilingual-MiniLM-L12-v2"}
WARM_UP = 0.1


def kit(task: Task, seconds: float, **settings: Any) -> Predict:
    import pandas as pd

    import dragon_baseline as dragon

    if "findings" in task:
        (schema := Path("schema.toml")).write_text(
            "".join(
                f'[fields."{name}"]\ntype = "yes/no"\ndescription = "{name}"\nalso_called = {json.dumps(others)}\n'
                for name, others in task["findings"].items()
            )
        )
        extract = partial(dragon.extract, schema=schema, text="text")
        return lambda texts: (extract(pd.DataFrame({"text": texts}))[list(task["findings"])] == "yes").values.tolist()
    has_entities = isinstance(task["labels"][0], list)
    labels = list(map(json.dumps, task["labels"])) if has_entities else task["labels"]
    model = dragon.fit(task["texts"], "model", label=labels, time_limit=seconds, **settings)
    (part,) = json.loads(Path("model/model.json").read_text())["parts"]
    task["model"] = " + ".join(own["name"] for own in part["making"]["ingredients"])

    def predict(texts: list[str]) -> list[Any]:
        result = model.predict(texts, evidence=has_entities)
        if not has_entities:
            return list(result["label"])
        entities: list[list] = [[] for _ in texts]
        for row, start, end, kind in result[["evidence_start", "evidence_end", "type"]].dropna().itertuples():
            entities[row].append([int(start), int(end), kind])
        return entities

    return predict


def by_the_clock(seconds: float, rate: float) -> Any:
    """The usual rise and fall of the learning rate, over the time in place of a number of steps."""
    from transformers import TrainerCallback

    started = time.monotonic()

    class Clock(TrainerCallback):
        def on_step_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
            done = (time.monotonic() - started) / seconds
            for group in given["optimizer"].param_groups:
                group["lr"] = rate * max(0, min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            control.should_training_stop |= time.monotonic() - started > seconds

    return Clock()


def setfit(task: Task, seconds: float) -> Predict:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    task["model"] = SMALL_MODELS[task["language"]]
    model, arguments = SetFitModel.from_pretrained(f"sentence-transformers/{task['model']}"), TrainingArguments()
    model.model_body[0].auto_model.get_input_embeddings().requires_grad_(False)
    arguments.max_steps, arguments.save_strategy, arguments.report_to = 2000, "no", "none"
    clock = by_the_clock(seconds, arguments.body_embedding_learning_rate)
    cases = Dataset.from_dict({"text": task["texts"], "label": task["labels"]})
    Trainer(model, arguments, train_dataset=cases, callbacks=[clock]).train()
    return lambda texts: list(map(str, model.predict(texts)))


def trainer(task: Task, seconds: float) -> Predict:
    import torch
    import transformers

    task["model"], names = SMALL_MODELS[task["language"]], sorted(set(task["labels"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model := f"sentence-transformers/{task['model']}")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model, num_labels=len(names))
    network.get_input_embeddings().requires_grad_(False)
    arguments = transformers.TrainingArguments(
        "trainer", num_train_epochs=100, save_strategy="no", train_sampling_strategy="group_by_length", use_cpu=True
    )
    cases = [
        {**tokenizer(text, truncation=True), "labels": names.index(label)}
        for text, label in zip(task["texts"], task["labels"], strict=True)
    ]
    clock = by_the_clock(seconds, arguments.learning_rate)
    transformers.Trainer(network, arguments, None, cases, processing_class=tokenizer, callbacks=[clock]).train()

    @torch.inference_mode()
    def predict(texts: list[str]) -> list[str]:
        ordered, answers = sorted(texts, key=len), dict[str, int]()
        for start in range(0, len(ordered), 16):
            batch = ordered[start : start + 16]
            logits = network.eval()(**tokenizer(batch, truncation=True, padding=True, return_tensors="pt")).logits
            answers |= zip(batch, logits.argmax(-1).tolist(), strict=True)
        return [names[answers[text]] for text in texts]

    return predict


def spacy_ner(task: Task, seconds: float) -> Predict:
    import spacy
    from spacy.training import Example

    nlp, task["model"] = spacy.blank(task["language"]), "its CNN for CPUs"
    nlp.tokenizer = lambda text: spacy.tokens.Doc(nlp.vocab, text.split(" "))  # The task comes in words.
    nlp.add_pipe("ner")
    examples = [
        Example.from_dict(nlp.make_doc(text), {"entities": list(map(tuple, entities))})
        for text, entities in zip(task["texts"], task["labels"], strict=True)
    ]
    deadline, optimizer = time.monotonic() + seconds, nlp.initialize(lambda: examples)
    while time.monotonic() < deadline:
        random.shuffle(examples)
        for batch in spacy.training.batchers.minibatch_by_words(examples, 1000):
            if time.monotonic() < deadline:
                nlp.update(batch, sgd=optimizer, drop=0.1)
    return lambda texts: [[[own.start_char, own.end_char, own.label_] for own in doc.ents] for doc in nlp.pipe(texts)]


def medspacy_rules(task: Task, seconds: float) -> Predict:
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logger.remove()
    nlp, task["model"] = medspacy.load(), "its default ConText rules"
    for name, others in task["findings"].items():
        rules = [TargetRule(term, name, pattern=rf"{term}\w*") for term in [name, *others]]
        nlp.get_pipe("medspacy_target_matcher").add(rules)

    def findings(doc: Any) -> list[bool]:
        found = {own.label_ for own in doc.ents if not (own._.is_negated or own._.is_family or own._.is_hypothetical)}
        return [name in found for name in task["findings"]]

    return lambda texts: list(map(findings, nlp.pipe(texts)))


SYSTEMS: dict[str, Callable[..., Predict]] = {"dragon-kit": kit, "dragon-kit, sparse": partial(kit, learners="sparse")}
SYSTEMS |= {"SetFit": setfit, "Trainer": trainer, "spaCy": spacy_ner, "medspaCy": medspacy_rules}


def main(system: str, task_file: str, result: str, seconds: str) -> None:
    random.seed(0)
    task, started = json.loads(Path(task_file).read_text()), time.monotonic()
    predict = SYSTEMS[system](task, float(seconds))
    trained = time.monotonic()
    predict(task["texts"][:8])  # loads what is loaded late
    warm, answers = time.monotonic(), predict(task["test"])
    per_hour = 3600 * len(answers) / (time.monotonic() - warm)
    figures = {"model": task.get("model", ""), "training seconds": trained - started, "reports an hour": per_hour}
    Path(result).write_text(json.dumps(figures | {"answers": answers}))


if __name__ == "__main__":
    main(*sys.argv[1:])
