"""Time this checkout beside an earlier one, on an idle machine.

    python benchmarks/cpu_speed.py EARLIER_CHECKOUT DATA OUTPUT [encoder|extract|predict]...

DATA has the folders `registry` and `chest-xray`. Each checkout predicts with a model that it has fitted itself,
which is kept in OUTPUT. Memory is that of all the command's processes together.
"""

import copy
import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import torch
from sklearn.metrics import f1_score

from dragon_baseline.learners.encoder.pretrained import INFERENCE_MODEL, Pretrained, keep_layers
from dragon_baseline.runtime.device import map_on_cores
from dragon_baseline.runtime.frozen import FrozenLayers

FINDINGS = {
    "cardiomegaly": {"Cardiomegaly"},
    "pleural effusion": {"Pleural Effusion"},
    "atelectasis": {"Pulmonary Atelectasis"},
    "granuloma": {"Granuloma", "Calcified Granuloma", "Granulomatous Disease"},
}
TEXTS = ["--text=findings", "--text=impression", "--id=uid"]
LAYERS, WINDOWS, LENGTH = 8, 4, 128


def watch(command: list[object], folder: Path, result: Path | None = None) -> tuple[float, float, float]:
    """Its seconds, its peak GB, and after how many seconds the first reports were saved beside the `result`."""
    started, peak, first = time.monotonic(), 0, 0.0
    process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
            if result and not first and Path(f"{result}.partial").read_bytes().count(b"\n") > 1:
                first = time.monotonic() - started
        time.sleep(0.2)
    assert process.returncode == 0
    return time.monotonic() - started, peak / 1e9, first


def dragon(checkout: Path, *arguments: object, result: Path | None = None) -> str:
    command = ["env", f"PYTHONPATH={checkout}", sys.executable, "-m", "dragon_baseline", *arguments]
    if result:
        result.unlink(missing_ok=True)
    seconds, memory, first = watch(command, checkout, result)
    return f"{seconds:.1f} s, {memory:.1f} GB" + (f", first reports after {first:.1f} s" if first else "")


def time_encoder(checkouts: dict[str, Path], data: Path, output: Path) -> None:
    """The earlier checkout ran the layers of transformers, which is what fp32 and bf16 stand for here."""
    pretrained, cores = Pretrained.find(INFERENCE_MODEL), torch.get_num_threads()
    keep_layers(plain := pretrained.load_backbone().eval().requires_grad_(False), LAYERS)
    words = pretrained.tokenizer(" ".join(pd.read_csv(data / "registry/reports.csv").text[:4]))["input_ids"]
    embedded = plain.get_input_embeddings()(torch.tensor(words[: WINDOWS * LENGTH]).view(WINDOWS, LENGTH))
    ours, exact = FrozenLayers(plain, torch.bfloat16, int8=True), plain(inputs_embeds=embedded)[0]

    def per_second(work: Callable[[], torch.Tensor]) -> float:
        return (
            2 * cores / min(timeit.repeat(lambda: map_on_cores(lambda _: work(), range(2 * cores)), number=1, repeat=3))
        )

    def show(name: str, work: Callable[[], torch.Tensor]) -> float:
        speed, cosine = WINDOWS * LENGTH * per_second(work), torch.cosine_similarity(work().float(), exact, -1).mean()
        print(f"{name}: {speed:,.0f} tokens a second, cosine {cosine:.3f}", flush=True)
        return speed

    show("fp32", lambda: plain(inputs_embeds=embedded)[0])
    speed = show("ours", lambda: ours(embedded, None, None))
    halved = copy.deepcopy(plain).bfloat16()
    show("bf16", lambda: halved(inputs_embeds=embedded.bfloat16())[0])
    matrix, weights = torch.ones(2048, 2048, dtype=torch.int8), sum(map(torch.numel, plain.encoder.layer.parameters()))
    limit = 2048**3 * per_second(lambda: torch._int_mm(matrix, matrix.t()))
    print(
        f"ours reaches {speed * weights / limit:.0%} of the {2 * limit / 1e12:.2f} TOPS that {cores} cores multiply at"
    )
    with torch.profiler.profile() as profile:
        torch.set_num_threads(1)
        ours(embedded, None, None)
    torch.set_num_threads(cores)
    times = pd.Series({own.key: own.self_cpu_time_total for own in profile.key_averages()})
    print((times / times.sum()).nlargest(6).round(2).to_dict())


def time_extract(checkouts: dict[str, Path], data: Path, output: Path) -> None:
    truth = pd.read_csv(data / "registry/truth.csv", dtype=str).melt("id").dropna()
    reports = pd.read_csv(pool := data / "chest-xray/pool.csv", dtype=str)
    (schema := output / "findings.toml").write_text(
        "".join(f'[fields."{name}"]\ntype = "yes/no"\ndescription = "{name}"\n' for name in FINDINGS)
    )
    for name, checkout in checkouts.items():
        result, flags = output / f"{name}-registry.csv", [f"--schema={data / 'registry/schema.toml'}", "--text=text"]
        took = dragon(checkout, "extract", data / "registry/reports.csv", result, *flags, result=result)
        given = pd.read_csv(result, dtype=str).set_index("id")
        right = sum(given.loc[row, field] == value for row, field, value in truth.to_numpy()) / len(truth)
        print(f"{name}, registry: {right:.3f} right, {took}", flush=True)
        result = output / f"{name}-x-ray.csv"
        took = dragon(checkout, "extract", pool, result, f"--schema={schema}", *TEXTS, result=result)
        given = pd.read_csv(result, dtype=str)
        scores = [
            f1_score([bool(codes & set(own.split(";"))) for own in reports.Problems], given[field] == "yes")
            for field, codes in FINDINGS.items()
        ]
        print(f"{name}, X-rays: mean F1 {sum(scores) / len(scores):.3f}, {took}", flush=True)


def time_predict(checkouts: dict[str, Path], data: Path, output: Path) -> None:
    labelled, pool = (pd.read_csv(data / "chest-xray" / name, dtype=str) for name in ("openi_reports.csv", "pool.csv"))
    labelled.assign(normal=labelled.MeSH == "normal").to_csv(table := output / "labelled.csv", index=False)
    for name, checkout in checkouts.items():
        model, result = output / f"{name}-model", output / f"{name}-predicted.csv"
        if not model.exists():
            flags = ["--label=normal", f"--model={INFERENCE_MODEL}", "--time-limit=150"]
            dragon(checkout, "fit", table, model, *TEXTS, *flags)
        (part,) = json.loads((model / "model.json").read_text())["parts"]
        used = {own["name"]: round(own["weight"], 2) for own in part["making"]["ingredients"]}
        assert "probe" in used
        took = dragon(checkout, "predict", model, data / "chest-xray/pool.csv", result, result=result)
        given, truth = pd.read_csv(result, dtype=str), pool.MeSH == "normal"
        answers = given["normal"] == "True"
        print(
            f"{name}: {used}, {(answers == truth).mean():.3f} right, F1 {f1_score(truth, answers):.3f}, {took}",
            flush=True,
        )


def main() -> None:
    earlier, data, output = (Path(own).resolve() for own in sys.argv[1:4])
    output.mkdir(exist_ok=True)
    parts = {"encoder": time_encoder, "extract": time_extract, "predict": time_predict}
    for part in sys.argv[4:] or parts:
        parts[part]({"earlier": earlier, "now": Path(__file__).parents[1].resolve()}, data, output)


if __name__ == "__main__":
    main()
