"""Fine-tune with a plain `transformers.Trainer`, as the peer in `trainer_comparison.py`."""

import tempfile
from typing import Any

import torch
import transformers

from dragon_baseline.runtime.device import choose_precision, detect_hardware
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, Job
from dragon_baseline.task.labels import Label, LabelType

BATCH_SIZE, IGNORED = 8, -100


def run_trainer(job: Job, model: str, *, seed: int, rate: float, updates: int) -> list[Label]:
    """Predictions for the test split, from the epoch with the lowest validation loss."""
    label_type = job.task.label_type
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def labels(case: Case) -> list[Any]:
        """Where tags overlap, each set of tags that a word has is a class of its own."""
        if label_type is LabelType.MULTI_TAGS:
            return [tuple(sorted(tags)) for tags in case.label]
        return case.label if label_type.is_tags else [case.label]

    def tokenise(case: Case) -> Any:
        texts = [case.parts] if label_type.is_tags else case.parts
        return tokenizer(*texts, is_split_into_words=label_type.is_tags, truncation=True)

    names = sorted({name for case in job.train for name in labels(case)})
    number = {name: index for index, name in enumerate(names)}
    # Embeddings of tokens that the job lacks never change, but AdamW would spend half of each step on them.
    seen = {token for case in [*job.train, *job.validation, *job.test] for token in tokenise(case)["input_ids"]}
    vocabulary = sorted(seen | set(range(tokenizer.pad_token_id + 1)))
    renumbered = {token: index for index, token in enumerate(vocabulary)}

    def inputs(case: Case) -> dict[str, Any]:
        tokens = tokenise(case)
        return {**tokens, "input_ids": [renumbered[token] for token in tokens["input_ids"]]}

    def row(case: Case) -> dict[str, Any]:
        truth = [number.get(name, IGNORED) for name in labels(case)]
        if not label_type.is_tags:
            return {**inputs(case), "labels": truth[0]}
        words = tokenise(case).word_ids()
        firsts = [word if word != before else None for before, word in zip([None, *words], words, strict=False)]
        return {**inputs(case), "labels": [IGNORED if word is None else truth[word] for word in firsts]}

    transformers.set_seed(seed)
    kind: Any = transformers.AutoModelForSequenceClassification
    collator: Any = transformers.DataCollatorWithPadding
    if label_type.is_tags:
        kind, collator = transformers.AutoModelForTokenClassification, transformers.DataCollatorForTokenClassification
    hardware = detect_hardware(Settings())
    precision, on_cpu = choose_precision(hardware, Settings()), hardware.device == "cpu"
    attention = "eager" if on_cpu and precision == "bf16" else None  # the faster one, as the kit chooses it
    network = kind.from_pretrained(model, num_labels=len(names), attn_implementation=attention)
    rows = network.get_input_embeddings().weight.data[vocabulary]
    network.set_input_embeddings(torch.nn.Embedding.from_pretrained(rows, False, tokenizer.pad_token_id))
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=BATCH_SIZE,
            learning_rate=rate,
            max_steps=updates,
            warmup_steps=round(0.1 * updates),
            eval_strategy="epoch",
            save_strategy="epoch",
            save_only_model=True,
            save_total_limit=1,
            load_best_model_at_end=True,
            train_sampling_strategy="group_by_length",
            fp16=precision == "fp16",
            bf16=precision == "bf16",
            use_cpu=on_cpu,
            seed=seed,
            disable_tqdm=True,
        )
        train = [row(case) for case in job.train]
        validation = sorted(map(row, job.validation), key=lambda own: len(own["input_ids"]))
        trainer = transformers.Trainer(network, arguments, collator(tokenizer), train, validation)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        arguments.train_sampling_strategy = "sequential"  # grouping by length would shuffle the predictions too
        test = sorted(job.test, key=lambda case: len(inputs(case)["input_ids"]))
        unlabelled: Any = [inputs(case) for case in test]
        outputs = torch.tensor(trainer.predict(unlabelled).predictions)

    def decide(case: Case, logits: torch.Tensor) -> Label:
        if not label_type.is_tags:
            return logits.softmax(-1)[1].item() if label_type.is_binary else names[int(logits.argmax())]
        outside = "O" if label_type is LabelType.TAGS else ("O",)
        spans = map(tokenise(case).word_to_tokens, range(len(case.parts)))
        tags = [names[int(logits[span.start].argmax())] if span else outside for span in spans]
        return tags if label_type is LabelType.TAGS else list(map(list, tags))

    answers = {case.uid: decide(case, logits) for case, logits in zip(test, outputs, strict=True)}
    return [answers[case.uid] for case in job.test]
