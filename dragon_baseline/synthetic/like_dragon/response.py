"""Reports on tumour response, with a list of target lesions."""

from dragon_baseline.synthetic.like_dragon.reports import Draft
from dragon_baseline.synthetic.writer import Sample, Writer

MOST_TARGETS = 5


def _targets(w: Writer, *, baseline: bool) -> tuple[str, list[float | None]]:
    """The list has numbers or dashes, and gaps where a lesion was not measured. The other lesions have sizes too."""
    draft, said, sizes = Draft(w), [], list[float | None]()
    mark = w.say(["laesie #:", "#.", "-", "~#)", "~*"])
    for number in range(1, w.randint(1, MOST_TARGETS) + 1):
        size, before, is_node, is_measured = w.randint(10, 60), w.randint(10, 60), w.chance(0.3), w.chance(0.85)
        measure = f"{size + w.randint(1, 15)} x {size} mm" if is_node else f"{size} mm"
        if is_measured:
            measure = draft.size(measure, f"{before} mm", share=0 if baseline else 0.9)
        else:
            measure = w.say("(niet meetbaar|~niet af te grenzen)") + w.say(f", (was|~eerder) {before} mm") * (
                not baseline
            )
        place = w.say("lymfeklier (para-aortaal|axillair)") if is_node else w.phrase("organs")
        image = f" (IMA {w.randint(2, 9)}-{w.randint(20, 180)})" * w.chance(0.5)
        said.append(f"{mark.replace('#', str(number))} {place}, {measure}{image}")
        sizes.append(float(size) if is_measured else None)
    others = [f"- {w.phrase('organs')}, {w.randint(4, 30)} mm" for _ in range(w.randint(0, 2))]
    lines = [w.say("(Targetlaesies|Target lesies):"), *said, *["Non-target laesies:"] * bool(others), *others]
    (draft.addendum if w.chance(0.2) else draft.findings).append("\n" + "\n".join(lines) + "\n")
    opening = (
        "(uitgangsscan|~meting voor start van de therapie|RECIST)." if baseline else "(~na kuur 3|evaluatie|RECIST)."
    )
    draft.question.append(w.say(opening))
    return draft.typed(), sizes + [None] * (MOST_TARGETS - len(sizes))


def baseline_scan(w: Writer) -> Sample:
    label = w.chance(0.3)
    return _targets(w, baseline=label)[0], label


def target_sizes(w: Writer) -> Sample:
    return _targets(w, baseline=w.chance(0.3))


def target_size_presence(w: Writer) -> Sample:
    text, sizes = target_sizes(w)
    return text, [size is not None for size in sizes]
