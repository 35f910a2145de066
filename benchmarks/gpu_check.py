"""Train each head of a large encoder on this machine's GPU, beside a plain `transformers.Trainer` loop.

Nothing is downloaded: the model is built from its configuration, with random weights. So this shows speed and
memory, not learning. With no GPU, a tiny model goes through the same steps on the CPU.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from accelerate.utils import release_memory
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.log import collect_warnings, collected_warnings
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.cases import Job
from dragon_baseline.task.files import read_job
from dragon_baseline.task.suite import Suite

HEADS = {"classes": "adhesion", "numbers": "recist_lesion_size_reg", "tags": "skin_pathology_ner"}
T4_BYTES = 15 * 2**30  # what CUDA offers on a 16 GB card
# The shape of XLM-RoBERTa large, with 560M parameters.
LARGE = {
    "vocab_size": 250_002,
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
}
TINY = {
    "vocab_size": 2_000,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
WARM_UP_STEPS, EPOCHS = 3, 5
ROW = "{:28}{:>10}{:>18}{:>14}{:>10}"


class Speed(NamedTuple):
    precision: str
    tokens: float  # a second
    replayed_passes: int = 0


def build_model(folder: Path, shape: dict[str, Any], jobs: list[Job]) -> None:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False)
    tokenizer.train_from_iterator((" ".join(case.parts) for job in jobs for case in job.train), trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    config = transformers.AutoConfig.for_model("xlm-roberta", **shape, max_position_embeddings=514, type_vocab_size=1)
    transformers.AutoModel.from_config(config).half().save_pretrained(folder)


@collect_warnings()
def run_kit(job: Job, folder: Path, **changes: Any) -> Speed:
    """The real learner. Its speed counts every step, and so the time to capture CUDA graphs too."""
    # At the usual rate, a deep encoder with random weights collapses.
    usual = Settings(model=[str(folder)], probe=False, epochs=EPOCHS, learning_rate=1e-6, max_encoders=1, strict=True)
    learner = EncoderLearner(prepare(job, usual.model_copy(update=changes), None)[0])
    trained = next(learner.attempts(Clock.starting_now(3600))).train()
    recipe, outcome = trained.plan["recipe"], trained.plan["outcome"]
    if outcome["repairs"] or not learner.setup.target.is_finite(trained.model.predict_proba(job.test[:20])):
        sys.exit(f"{job.task.name}: training went wrong: {outcome['repairs'] or 'predictions are not finite'}")
    for warning in collected_warnings():
        if "no CUDA graphs" in warning:
            sys.exit(f"{job.task.name}: the graphs did not fit the memory")
        if "memory" in warning or "GPU" in warning:
            print(f"Warning: {warning}")
    if torch.cuda.is_available() and (trained.plan["hardware"]["device"], recipe["layers"]) != ("cuda", 24):
        sys.exit(f"{job.task.name}: {recipe['layers']} layers were trained on {trained.plan['hardware']['name']}")
    return Speed(recipe["precision"], outcome["tokens_per_second"], outcome["replayed_passes"])


def run_trainer(job: Job, folder: Path, steps: int, *, as_organisers: bool) -> Speed:
    """The organisers pad to 512 tokens, and take two batches of 4 in a step. The other way is one batch of 8, which
    is padded to its longest text. Neither the padding nor the first few steps are counted."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    padding = "max_length" if as_organisers else False
    rows = [
        {**tokenizer(case.parts[0], padding=padding, truncation=True, max_length=512), "labels": int(case.label)}
        for case in job.train
    ]
    torch.backends.cuda.enable_cudnn_sdp(as_organisers)  # it is slow if lengths change
    step_ends = []

    class Stopwatch(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            step_ends.append(time.monotonic())

    arguments = transformers.TrainingArguments(
        output_dir=str(folder / "trainer"),
        per_device_train_batch_size=4 if as_organisers else 8,
        gradient_accumulation_steps=2 if as_organisers else 1,
        learning_rate=1e-5,
        max_steps=WARM_UP_STEPS + steps,
        fp16=torch.cuda.is_available(),
        dataloader_pin_memory=torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    collator = transformers.DataCollatorWithPadding(tokenizer)
    trainer = transformers.Trainer(model, arguments, collator, train_dataset=rows, callbacks=[Stopwatch()])
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    tokens_per_case = sum(sum(row["attention_mask"]) for row in rows) / len(rows)
    seconds = step_ends[-1] - step_ends[WARM_UP_STEPS - 1]
    return Speed("fp16" if arguments.fp16 else "fp32", 8 * steps * tokens_per_case / seconds)


def report(name: str, speed: Speed) -> float:
    peak = f"{torch.cuda.max_memory_reserved() / 2**30:.1f}" if torch.cuda.is_available() else "-"
    print(ROW.format(name, speed.precision, f"{speed.tokens:,.0f}", speed.replayed_passes, peak), flush=True)
    release_memory()
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    return speed.tokens


def main() -> None:
    has_gpu = torch.cuda.is_available()
    if has_gpu:
        card = torch.cuda.get_device_properties(0)
        torch.cuda.set_per_process_memory_fraction(min(T4_BYTES / card.total_memory, 1.0))
        print(f"{card.name}, held to a T4's memory, with a model of 560M parameters")
    else:
        print("There is no GPU, so a tiny model runs on the CPU. These figures say nothing about a GPU.")
    with tempfile.TemporaryDirectory() as scratch:
        suite, folder = Suite(Path(scratch)), Path(scratch, "model")
        tasks = choose_tasks(Language.DUTCH, like_dragon=True, names=list(HEADS.values()))
        names = write_suite(suite, tasks, cases=1500 if has_gpu else 60, folds=[0])
        jobs = [read_job(suite.job_folder(name)) for name in names]
        build_model(folder, LARGE if has_gpu else TINY, jobs)
        print(ROW.format("", "Precision", "Tokens a second", "From graphs", "Peak GiB"))
        steps, classes = 50 if has_gpu else 4, jobs[0]
        plain = report("Trainer, as the organisers", run_trainer(classes, folder, steps, as_organisers=True))
        tuned = report("Trainer, less padding", run_trainer(classes, folder, steps, as_organisers=False))
        ours = [report(f"dragon-kit, {head}", run_kit(job, folder)) for head, job in zip(HEADS, jobs, strict=True)]
        if has_gpu:
            report("dragon-kit, classes", run_kit(classes, folder, precision="fp16"))
            report("dragon-kit, classes", run_kit(classes, folder, precision="fp16", cuda_graphs=False, epochs=1))
    print(f"On classes the kit is {ours[0] / plain:.1f} and {ours[0] / tuned:.1f} times as fast as the two Trainers.")


if __name__ == "__main__":
    main()
