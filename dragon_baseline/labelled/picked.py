"""Tell the random rows of `dragon pick` from its targeted ones, which are harder and would bias any figure."""

from collections.abc import Collection, Sequence

from scipy.stats import binom

from dragon_baseline.labelled.texts import digest
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table

PICKED_AS, RANDOM, TARGETED = "picked_as", "random", "targeted"  # a column and its two values
RANDOM_EVERY = 3  # rows
BY_CHANCE = 1e-4  # how seldom a table that `pick` never saw may look as if it had


def is_for_random_picks(cells: Sequence[str]) -> bool:
    """A third of all texts is only ever picked in the order of their hashes, so each round extends one sample."""
    return digest(cells) < 2**64 // RANDOM_EVERY


def find_marked(table: Table) -> set[int]:
    at = table.find(PICKED_AS) if table.has(PICKED_AS) else None
    return set() if at is None else {number for number, cells in table.rows() if class_key(cells[at]) == TARGETED}


def find_targeted(table: Table, text: Sequence[str], labelled: Collection[int]) -> set[int]:
    """The numbers of the labelled rows that no figure may rest on."""
    text_at, outside_sample, has_label = list(map(table.find, text)), set(), dict[int, bool]()
    for number, cells in table.rows():
        if any(map(str.strip, own := [cells[at] for at in text_at])):
            key = digest(own)
            has_label[key] = has_label.get(key, False) or number in labelled
            if number in labelled and not is_for_random_picks(own):
                outside_sample.add(number)
    targeted = find_marked(table).intersection(labelled) or (outside_sample if _was_picked(has_label) else set())
    if targeted:
        logger.info(
            f"{len(targeted):,} labelled rows were picked for being hard, so the figures come from the other "
            f"{len(labelled) - len(targeted):,}"
        )
    return targeted


def _was_picked(has_label: dict[int, bool]) -> bool:
    """People copy their labels back without the marks. The labels then still crowd at the lowest hashes."""
    count = sum(has_label.values())
    lowest = sorted(has_label)[: count // RANDOM_EVERY]
    found = sum(map(has_label.__getitem__, lowest))
    return bool(lowest) and binom.sf(found - 1, len(lowest), count / len(has_label)) < BY_CHANCE
