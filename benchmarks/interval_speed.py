"""How long the interval of a score takes, for each label type. A timed job waits for it.

usage: interval_speed.py CASES
"""

import sys
import time

from dragon_baseline.metrics.intervals import score_interval
from dragon_baseline.synthetic.suite import make_samples
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language, Writer


def main() -> None:
    noise = Writer("noise", Language.ENGLISH, 1)
    for task in choose_tasks(Language.ENGLISH):
        truth = [label for _, label in make_samples(task, cases=int(sys.argv[1]))]
        predictions = truth
        if task.label_type.is_binary:  # An AUC takes longest when all probabilities differ.
            slots = ([noise.random() for _ in task.label_type.to_slots(label)] for label in truth)
            predictions = [task.label_type.from_slots(own) for own in slots]
        assert task.scoring
        started = time.process_time()
        score_interval(task.scoring, truth, predictions)
        print(f"{task.name}: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    main()
