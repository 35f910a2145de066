"""Kill `dragon label` at random moments while answers arrive, and look for each answer that it acknowledged.

python benchmarks/labelling/kills.py [--kills 50]
"""

import argparse
import http.client
import random
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

from served import serve

from dragon_baseline.labelling.study import Study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    kills, chance = parser.parse_args().kills, random.Random(0)
    acknowledged: dict[int, str] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, reports = Path(scratch, "study"), iter(range(1, 1_501))
        for _ in range(kills):
            with serve("--demo", folder) as client, suppress(ConnectionError, http.client.HTTPException):
                before_kill = chance.randrange(20)
                for count, report in enumerate(reports):
                    if count == before_kill:  # The kill falls anywhere in this request or the next few.
                        threading.Timer(chance.uniform(0, 0.02), client.process.kill).start()
                    note, values = str(chance.random()), {"pleural effusion": True}
                    client.ask("answers", reader="script", report=report, values=values, unsure=True, note=note)
                    acknowledged[report] = note
                raise SystemExit("The demo's reports ran out; ask for fewer kills.")
        with closing(Study(folder)) as study:
            saved = {report: answer.note for report, answer in study.answers.items()}
    lost = len(acknowledged.items() - saved.items())
    print(f"{kills} kills, {len(acknowledged)} answers acknowledged, {lost} of them lost.")
    print(f"{len(saved.keys() - acknowledged.keys())} more were saved just before a kill, without a reply.")
    raise SystemExit(bool(lost))


if __name__ == "__main__":
    main()
