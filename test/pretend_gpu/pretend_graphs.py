"""CUDA graphs for the pretend card. As on a real one, a replay runs no Python and reuses the tensors of the capture."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


class Graph(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Callable, tuple, dict, Any]] = []
        self.overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        with torch._C.DisableTorchFunction():
            if func._schema.is_mutable:
                self.overwritten += [(tensor.detach(), tensor.clone()) for tensor in tensors_in(args[0])]
            result = func(*args, **kwargs or {})
            if not func.is_view:
                self.calls.append(tree_map_only(torch.Tensor, torch.detach, (func, args, kwargs or {}, result)))
        return result

    @torch.no_grad()
    def replay(self) -> None:
        with torch._C.DisableTorchFunction():
            for func, args, kwargs, result in self.calls:
                for place, value in zip(tensors_in(result), tensors_in(func(*args, **kwargs)), strict=True):
                    place.data.copy_(value)


@contextmanager
def capture(card: Any, graph: Graph, *_: Any) -> Iterator[None]:
    """A capture computes nothing, so what it wrote is put back."""
    torch.cuda.synchronize()
    card.is_capturing = True
    try:
        with graph:
            yield
    finally:
        card.is_capturing = False
        while graph.overwritten:
            tensor, before = graph.overwritten.pop()
            with torch._C.DisableTorchFunction():
                tensor.data.copy_(before)
