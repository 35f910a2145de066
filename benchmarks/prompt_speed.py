"""Cases a second with a guideline of 1,000 tokens and reports of 100: the kit against a plain `generate` loop.

usage: prompt_speed.py [MODEL] [CASES]
"""

import sys
import time
from collections.abc import Callable

import torch

from dragon_baseline.llm.local import LocalModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.settings import Settings
from dragon_baseline.synthetic.suite import make_samples
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language

GUIDELINE_TOKENS, REPORT_TOKENS, REPLY_TOKENS = 1000, 100, 4
RULE = "Rule {}: fluid around a lung counts as an effusion, unless the report denies it or only suspects it. "


def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct", cases: str = "24") -> None:
    model = LocalModel(Settings(llm=name))

    def cut(text: str, tokens: int) -> str:
        return model.template.tokenizer.decode(model.template.encode_text(text)[:tokens])

    (task,) = choose_tasks(Language.ENGLISH, names=["effusion"])
    guideline = cut("".join(map(RULE.format, range(1, 100))), GUIDELINE_TOKENS)
    reports = [cut(str(text) * 4, REPORT_TOKENS) for text, _ in make_samples(task, cases=int(cases), length=1)]
    prompts = [Prompt(guideline, (), report, "Is there an effusion? Answer yes or no.") for report in reports]

    def plain_loop() -> None:
        for prompt in prompts:
            tokens = torch.tensor([model.template.encode(prompt)], device=model.network.device)
            model.network.generate(tokens, max_new_tokens=REPLY_TOKENS, do_sample=False)

    def rate(work: Callable[[], object]) -> float:
        model.weigh([Prompt("Warm up.", (), "Yes?")], [["no", "yes"]])  # which also forgets the guideline
        started = time.perf_counter()
        work()
        return len(prompts) / (time.perf_counter() - started)

    plain = rate(plain_loop)
    weighed = rate(lambda: model.weigh(prompts, [["no", "yes"]] * len(prompts)))
    written = rate(lambda: model.generate(prompts, {"enum": ["no", "yes"]}, most_tokens=REPLY_TOKENS))
    print(f"{name}, {len(prompts)} cases, {model.hardware.name}")
    for way, speed in {"plain generate loop": plain, "weighing labels": weighed, "under a schema": written}.items():
        print(f"{way:20} {speed:6.2f} cases a second, {speed / plain:.1f} times the loop")


if __name__ == "__main__":
    main(*sys.argv[1:])
