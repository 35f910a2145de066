"""Find things in a report: words, passages, numbers, and the numeral or side that each word falls under.

Start at `report.py`. `layout.py` turns a task's cases into reports, and `options.py` lists the values that can answer a
regression task. Saved models depend on all of this, so a change in what is found needs a new `TEXT_VERSION`
in `lexicon.py`. `negation.py`, which no saved model uses, tells whether a sentence denies or doubts a term.
"""
