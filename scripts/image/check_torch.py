"""Build steps: torch and its CUDA packages must stay those of the base image, and must serve a T4.

usage: check_torch.py record|verify FILE
"""

import re
import sys
from importlib.metadata import distributions
from pathlib import Path

TORCH_PACKAGES = re.compile(r"torch(vision|audio)?|(pytorch.)?triton|(nvidia|cuda)[-_].*", re.IGNORECASE)


def installed() -> str:
    """In the form of pip's constraints."""
    pins = {f"{d.name}=={d.version}" for d in distributions() if TORCH_PACKAGES.fullmatch(d.name or "")}
    return "\n".join(sorted(pins))


def serves_t4(architectures: str) -> bool:
    """Compiled kernels run on later cards of the same major capability, and PTX on any later card."""
    targets = [(kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", architectures)]
    return any(number <= 75 and (kind == "compute" or number >= 70) for kind, number in targets)


def verify(recorded: str) -> None:
    if installed() != recorded:
        changed = set(installed().split()) ^ set(recorded.split())
        sys.exit(f"Installing the requirements changed torch or its CUDA packages: {', '.join(sorted(changed))}")
    import torch

    # Unlike torch.cuda.get_arch_list, this also answers on a build machine without a GPU.
    architectures = torch._C._cuda_getArchFlags() if torch.version.cuda else None
    if architectures is not None and not serves_t4(architectures):
        sys.exit(f"This torch has kernels for {architectures}, none of which runs on a T4 (sm_75)")
    print(f"torch {torch.__version__}: {architectures or 'a CPU build'}")


if __name__ == "__main__":
    if sys.argv[1] == "record":
        Path(sys.argv[2]).write_text(installed())
    else:
        verify(Path(sys.argv[2]).read_text())
