"""One training step, for every model that the kit trains: AdamW with loss scaling and clipping, on `Accelerator`."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import GradScalerKwargs

from dragon_baseline.runtime.device import retry_on_out_of_memory

LARGEST_NORM = 1.0


class TrainingStep:
    """No step waits for a CUDA card. One whose gradients are not finite changes nothing."""

    def __init__(
        self,
        groups: list[dict[str, Any]],
        *,
        fp16: bool = False,
        loss_scale: float = 2.0**16,
        keep_gradients: bool = False,
    ) -> None:
        """`groups` are AdamW's parameter groups, each with its peak rate as `lr`.

        With `keep_gradients`, the gradients stay at their place in memory and are zeroed there, as CUDA graphs need.
        """
        self._keep_gradients = keep_gradients
        self.parameters = [parameter for group in groups for parameter in group["params"]]
        self._peak_rates = [group["lr"] for group in groups]
        self._device = self.parameters[0].device.type
        # Accelerate keeps one device and precision for the whole process, and ours differ from model to model.
        AcceleratorState._reset_state(reset_partial_state=True)
        self._accelerator = Accelerator(
            cpu=self._device == "cpu",
            mixed_precision="fp16" if fp16 else "no",
            device_placement=False,
            kwargs_handlers=[GradScalerKwargs(init_scale=loss_scale)],
        )
        self._adamw = torch.optim.AdamW([dict(group) for group in groups], fused=True)
        self._optimizer = self._accelerator.prepare_optimizer(self._adamw)
        self.skipped = torch.zeros((), device=self.parameters[0].device)

    def __call__(
        self,
        losses: Callable[[], Iterable[torch.Tensor]],
        rate_factor: float,
        use_less_memory: Callable[[], str | None] = lambda: None,
    ) -> torch.Tensor:
        """Train on a batch, and give its loss. `losses` yields the part of each forward pass, as it is asked for."""
        loss = retry_on_out_of_memory(lambda: self._backward(losses()), use_less_memory)
        is_lost = ~self._accelerator.clip_grad_norm_(self.parameters, LARGEST_NORM).isfinite()
        self.skipped += is_lost
        if self._device == "mps":  # its fused AdamW cannot be told to skip a step
            if is_lost:
                return loss
        elif self._accelerator.scaler is None:
            # This is how a scaler tells a fused optimiser to skip a step, without reading the norm on the CPU.
            self._adamw.found_inf = is_lost.float()  # type: ignore[attr-defined]
        for group, peak in zip(self._adamw.param_groups, self._peak_rates, strict=True):
            group["lr"] = rate_factor * peak
        self._optimizer.step()
        return loss

    def close(self) -> None:
        """Free the gradients and the optimiser's moments."""
        self._adamw.zero_grad()
        self._adamw.state.clear()

    def _backward(self, losses: Iterable[torch.Tensor]) -> torch.Tensor:
        self._adamw.zero_grad(set_to_none=not self._keep_gradients)
        parts = []
        for loss in losses:
            self._accelerator.backward(loss)
            parts.append(loss.detach_())  # in place, so that nothing of this pass lives on into the next
        return torch.stack(parts).sum()
