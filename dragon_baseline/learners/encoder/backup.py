"""The encoder in training, kept on disk, so that a process that dies can go on from its best weights."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from dragon_baseline.files import write_json
from dragon_baseline.learners.encoder.plan import EncoderPlan
from dragon_baseline.learners.encoder.schedule import Stage
from dragon_baseline.log import logger

BYTES_PER_SECOND = 200e6  # a slow cloud disk


class BackupState(BaseModel):
    index: int  # of the encoder among those of the job
    plan: EncoderPlan
    stages: list[Stage] = []  # those that led to the saved weights; none if there are no weights yet
    is_trained: bool = False


class Backup:
    """With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        found = folder and (folder / "state.json").is_file()
        self.state = BackupState.model_validate_json((folder / "state.json").read_bytes()) if folder and found else None

    def is_first_try(self, name: str) -> bool:
        """False if an earlier process began this candidate too. It then has either answered or died of it."""
        if not self._folder:
            return True
        mark = self._folder / f"{name}.begun"
        was_begun = mark.exists()
        with contextlib.suppress(OSError):
            mark.touch()
        return not was_begun

    def begin(self, index: int, plan: EncoderPlan) -> None:
        self._write(BackupState(index=index, plan=plan))

    def save(self, weights: Sequence[torch.Tensor], stages: Sequence[Stage], *, spare_seconds: float) -> None:
        if self.state and sum(weight.nbytes for weight in weights) / BYTES_PER_SECOND < spare_seconds:
            self._write(self.state.model_copy(update={"stages": list(stages)}), weights)

    def mark_trained(self, kept_step: int) -> None:
        """If the saved weights are the ones that training kept, a restart only has to predict."""
        if self.state and sum(stage.steps for stage in self.state.stages) == kept_step:
            self._write(self.state.model_copy(update={"is_trained": True}))

    def weights(self) -> list[torch.Tensor]:
        assert self._folder
        saved = load_file(self._folder / "weights.safetensors")
        return [saved[str(index)] for index in range(len(saved))]

    def _write(self, state: BackupState, weights: Sequence[torch.Tensor] = ()) -> None:
        self.state = state
        if not self._folder:
            return
        try:
            if weights:
                save_file({str(index): weight for index, weight in enumerate(weights)}, self._folder / "draft")
                (self._folder / "draft").replace(self._folder / "weights.safetensors")
            write_json(self._folder / "state.json", state.model_dump(mode="json"))
        except (OSError, SafetensorError):
            logger.warning("Checkpoints cannot be written, so an encoder that dies would have to start anew.")
            (self._folder / "draft").unlink(missing_ok=True)
            self._folder = None
