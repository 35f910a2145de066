"""One head for each kind of target."""

from collections.abc import Sequence

from dragon_baseline.learners.encoder.heads.base import Head
from dragon_baseline.learners.encoder.heads.classes import ClassHead, MaxPoolingHead
from dragon_baseline.learners.encoder.heads.numbers import NumberHead
from dragon_baseline.learners.encoder.heads.probe import HIDDEN, Probe
from dragon_baseline.learners.encoder.heads.tags import TagHead
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Target
from dragon_baseline.text.options import Operation


def build_head(target: Target, width: int, device: Device, operations: Sequence[Operation]) -> Head:
    if isinstance(target, Classes):
        return ClassHead(target, width, device)
    if isinstance(target, Numbers):
        return NumberHead(target, width, device, operations)
    assert isinstance(target, Tags)
    return TagHead(target, width, device)


def build_probe(target: Target, width: int, device: Device, operations: Sequence[Operation]) -> Probe:
    if isinstance(target, Classes):
        head: Head = MaxPoolingHead(target, HIDDEN, device)
    else:
        head = build_head(target, HIDDEN, device, operations)
    return Probe(head, width, device, is_tags=target.label_type.is_tags).to(device.torch)
