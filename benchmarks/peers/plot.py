"""Draw each system's score against its speed.

usage: plot.py peers.csv peers.png
"""

import sys

import pandas as pd
from matplotlib import pyplot, ticker

OURS, THEIRS = "#0b62a4", "#6b6b6b"


def main(figures: str, picture: str) -> None:
    tasks = pd.read_csv(figures).groupby("task", sort=False)
    figure, panels = pyplot.subplots(2, 2, figsize=(9, 5.5), sharex=True, sharey=True, layout="constrained")
    for panel, (task, rows) in zip(panels.flat, tasks, strict=True):
        for system, speed, score in rows[["system", "reports an hour", "score"]].to_numpy():
            colour, above = (OURS, 6) if system.startswith("dragon") else (THEIRS, -14)
            panel.scatter(speed, score, color=colour)
            panel.annotate(system, (speed, score), (0, above), textcoords="offset points", ha="center", color=colour)
        panel.set(title=task, xscale="log", ylabel=rows.metric.iloc[0])
        panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        panel.xaxis.set_minor_locator(ticker.NullLocator())
        panel.margins(0.2, 0.16)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Reports an hour")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
