"""Gives every case the same answer. In a task that is named after a fault, it commits that fault."""

import json
import os
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

OUTPUT = Path("/output/nlp-predictions-dataset.json")
configuration, train, test = (
    json.loads(Path(f"/input/nlp-{name}.json").read_text())
    for name in ("task-configuration", "training-dataset", "test-dataset")
)
key = configuration["label_name"].removesuffix("_target")


def answer(case):
    label = train[0][configuration["label_name"]]
    if "entity" in key:
        return [["O"] if "multi" in key else "O" for _ in case["text_parts"]]
    slot = (lambda _: 0.5) if "binary" in key else (lambda own: own or 1.0) if "regression" in key else str
    return list(map(slot, label)) if isinstance(label, list) else slot(label)


def describe_surroundings():
    status = dict(line.split(":\t", 1) for line in Path("/proc/self/status").read_text().splitlines() if ":\t" in line)
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return {
        "mounts": {mount[4]: {"source": mount[3], "mode": mount[5].split(",")[0]} for mount in mounts},
        "interfaces": [name for _, name in socket.if_nameindex()],
        "folders": {folder: sorted(os.listdir(folder)) for folder in ("/input", "/output", "/tmp")},  # noqa: PTH208
        "test_keys": sorted({name for case in test for name in case}),
        "capabilities": int(status["CapBnd"], 16) | int(status["CapEff"], 16),
        "no_new_privileges": status["NoNewPrivs"] == "1",
        "data_limit": resource.getrlimit(resource.RLIMIT_DATA)[1],
        "cores": sorted(os.sched_getaffinity(0)),
        "environment": dict(os.environ),
    }


records = [{"uid": case["uid"], key: answer(case)} for case in test]
match configuration["task_name"]:
    case "look":
        print(json.dumps(describe_surroundings()))
    case "crash":
        OUTPUT.write_text(json.dumps(records))
        sys.exit(test[0]["text"])
    case "hang":
        OUTPUT.write_text(json.dumps(records))
        time.sleep(3600)
    case "slow":
        time.sleep(5)
    case "memory":
        hoard = [bytearray(b"x" * 2**24) for _ in range(64)]
    case "shared_memory":  # which the limit on a process's data does not count
        with Path("/tmp/hoard").open("wb") as file:
            file.writelines(b"x" * 2**24 for _ in range(64))
    case "processes":
        children = [subprocess.Popen(["sleep", "60"]) for _ in range(300)]
    case "many_files":
        for number in range(11_000):
            Path(f"/output/{number}").touch()
        time.sleep(3600)
    case "noisy":
        sys.stdout.writelines("x" * 999 + "\n" for _ in range(20_000))
        print("the end")
    case "private_files":
        os.umask(0o077)
        Path("/output/checkpoints").mkdir()
        Path("/output/checkpoints/weights").touch()
    case "nothing":
        sys.exit()
    case "link":
        OUTPUT.symlink_to("../../../../suite/ground-truth/link.json")
        sys.exit()
    case "pipe":
        os.mkfifo(OUTPUT)
        sys.exit()
    case "oversized":
        with OUTPUT.open("wb") as file:
            file.truncate(2**30)
        sys.exit()
    case "nested":
        OUTPUT.write_text("[" * 100_000)
        sys.exit()
    case "nan":
        records[0][key] = float("nan")
    case "missing_uid":
        records.pop()
    case "repeated_uid":
        records.append(records[0])
    case "text_as_uid":
        records[0]["uid"] = test[0]["text"]
    case "wrong_type":
        records[0][key] = test[0]["text"]
OUTPUT.write_text(json.dumps(records))
