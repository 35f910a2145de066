"""How much time `dragon benchmark` adds to a job, against a bare loop over the same jobs.

usage: benchmark_overhead.py SUITE JOBS [IMAGE [OPTIONS OF dragon benchmark]]

The bare loop calls `dragon run --learners sparse` or, with an image, `podman run`. The benchmark's time is that of the
whole command, with its start, its check of the suite and its scoring.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dragon_baseline.task.suite import Suite

DRAGON = [sys.executable, "-m", "dragon_baseline"]


def timed(*command: object) -> float:
    started = time.monotonic()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def bare_seconds(job: Path, output: Path, image: str | None) -> float:
    output.mkdir()
    output.chmod(0o777)
    if image is None:
        return timed(*DRAGON, "run", job, output, "--learners=sparse")
    return timed("podman", "run", "--rm", "--network=none", f"-v={job}:/input:ro", f"-v={output}:/output", image)


def main() -> None:
    suite, count, image = Suite(Path(sys.argv[1]).resolve()), int(sys.argv[2]), next(iter(sys.argv[3:]), None)
    tasks = sorted({job.task for job in suite.jobs()[:count]})
    jobs = suite.jobs(tasks=tasks)
    options = [f"--image={image}", *sys.argv[4:]] if image else ["--learners=sparse"]
    with tempfile.TemporaryDirectory() as scratch:
        bare = sum(bare_seconds(suite.job_folder(job), Path(scratch, str(job)), image) for job in jobs) / len(jobs)
        ours = timed(*DRAGON, "benchmark", suite.folder, Path(scratch, "all"), "--tasks", ",".join(tasks), *options)
    print(f"{len(jobs)} jobs. Seconds for each: bare {bare:.2f}, benchmark {ours / len(jobs):.2f}")


if __name__ == "__main__":
    main()
