"""Linear layers in 8 bits, which a CPU with VNNI multiplies twice as fast as bf16 and four times as fast as fp32."""

import timeit
from functools import cache, partial

import torch

SMALLEST_GAIN = 1.5  # over fp32, in multiplying matrices; rounding the inputs eats up a smaller one


class Int8Linear(torch.nn.Module):
    """It has a scale for each token and each output.

    PyTorch's own dynamic quantisation has one scale for all tokens, which ruins the answers of T5 and DeBERTa.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.weight, scale = _to_int8(weight.detach().float())
        self.scale, self.bias = scale[:, 0], torch.zeros(len(weight)) if bias is None else bias.detach().float()
        if not has_fast_int8():  # The same whole numbers in floats give a model the same answers on any CPU.
            self.weight = self.weight.float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, scale = _to_int8(inputs.reshape(-1, inputs.shape[-1]).float())
        if self.weight.dtype is torch.int8:
            outputs = torch._int_mm(rows, self.weight.t()).float()
        else:
            outputs = rows.float() @ self.weight.t()
        return torch.addcmul(self.bias, outputs.mul_(scale), self.scale, out=outputs).view(*inputs.shape[:-1], -1)


def _to_int8(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    scale = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True)).clamp_(min=1e-8) / 127
    return (rows * scale.reciprocal()).round_().to(torch.int8), scale


@cache
def has_fast_int8() -> bool:
    """Without VNNI, PyTorch multiplies 8-bit matrices in a plain loop, or lets their sums overflow."""
    whole = torch.full((192, 192), 127, dtype=torch.int8)
    floats, threads = whole.float(), torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads that wait for each other would take most of the time.
    in_int8, in_fp32 = (
        min(timeit.repeat(work, number=1, repeat=10))
        for work in (partial(torch._int_mm, whole, whole.t()), partial(torch.mm, floats, floats))
    )
    torch.set_num_threads(threads)
    return in_fp32 >= SMALLEST_GAIN * in_int8 and torch._int_mm(whole, whole.t()).float().equal(floats @ floats)
