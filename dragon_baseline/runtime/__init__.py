"""The machine that a job runs on: its hardware, its clock, the torch device, and where a model's files are.

Start at `hardware.py`, which needs no torch. The others but `clock.py` are for the learners' processes.
"""

import os

# transformers reads both variables when it loads a model, and either would have it call the Hub unasked. With
# kernels on, it downloads native code as soon as a model is on a GPU, which fails where there is no network.
os.environ.setdefault("USE_HUB_KERNELS", "0")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
