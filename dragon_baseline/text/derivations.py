"""Values that follow from the numbers in a report: the mean of a range, a volume, a ratio."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

from dragon_baseline.text.quantities import Quantities
from dragon_baseline.text.report import Report

# A value, with the indices of the first and the last number that it comes from.
Derived = tuple[float, int, int]
Derivation = Callable[[Report, Quantities], Iterator[Derived]]

MOST_RATIO_TERMS = 24  # the number of pairs grows with the square of this


def written(report: Report, numbers: Quantities) -> Iterator[Derived]:
    return iter(numbers.all_readings())


def negative(report: Report, numbers: Quantities) -> Iterator[Derived]:
    """A dash may be a sign or a bullet, so the number is also offered with a minus."""
    for value, first, last in numbers.all_readings():
        if (position := numbers.positions[first]) and report.lower[position - 1] in report.lexicon.minus_signs:
            yield -value, first, last


def _linked(
    report: Report, numbers: Quantities, *, link: str, sizes: tuple[int, ...], merge: Callable[..., float]
) -> Iterator[Derived]:
    """Merge runs such as `4 x 5 x 6`. `link` stands for all words of its kind, and a unit may come before it."""
    links = {"x": report.lexicon.axis_links, "-": report.lexicon.range_links, "+": {"+"}}[link]
    first = 0
    for index, position in enumerate(numbers.positions):
        following = numbers.positions[index + 1] if index + 1 < len(numbers.positions) else position
        if following - position in (2, 3) and report.lower[following - 1] in links:
            continue
        if index + 1 - first in sizes:
            yield merge(numbers.values[first : index + 1].tolist()), first, index
        first = index + 1


def ratio(report: Report, numbers: Quantities) -> Iterator[Derived]:
    # Measurements have a unit or decimals; those go first when a report has too many numbers.
    usable = [index for index, value in enumerate(numbers.values) if value not in (0, 1)]
    usable.sort(key=lambda index: numbers.values[index].is_integer() and not numbers.units[index].isalpha())
    terms = usable[:MOST_RATIO_TERMS]
    return ((numbers.values[a] / numbers.values[b], a, b) for a in terms for b in terms if a != b)


def total(report: Report, numbers: Quantities) -> Iterator[Derived]:
    """Sums of the numbers that share their neighbouring words, like the totals in `(0/5) ... (1/3)`.

    Only models of text version 1 use this, as it helped on one task alone.
    """
    words = [*report.masked, "", ""]
    groups = defaultdict(list)
    for index, position in enumerate(numbers.positions):
        if numbers.values[index]:
            groups["around", words[position - 1], words[position + 1]].append(index)
            groups["before", words[position + 1], words[position + 2]].append(index)
    for members in dict.fromkeys(map(tuple, groups.values())):
        if len(members) > 1:
            yield numbers.values[list(members)].sum(), members[0], members[-1]


DERIVATIONS: dict[str, Derivation] = {
    "written": written,
    "negative": negative,
    "range mean": partial(_linked, link="-", sizes=(2,), merge=fmean),
    "axes mean": partial(_linked, link="x", sizes=(2, 3), merge=fmean),
    "smallest axis": partial(_linked, link="x", sizes=(2, 3), merge=min),
    "largest axis": partial(_linked, link="x", sizes=(2, 3), merge=max),
    "ellipsoid": partial(_linked, link="x", sizes=(3,), merge=lambda axes: math.pi / 6 * math.prod(axes)),
    "addition": partial(_linked, link="+", sizes=(2, 3), merge=sum),
    "total": total,
    "ratio": ratio,
}
