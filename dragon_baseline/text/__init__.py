"""Read a report: its words, sections, sentences, contexts and measurements.

Start at `report.py`, which has all that is known of each word. `reading.py` makes the sentences, `context.py` tells
what they say of a term, and `measurements.py` what each number measures. Their words are data, in `languages/`.
`layout.py` turns a task's cases into reports, and `options.py` lists the values that can answer a regression task.

Saved models depend on all of this, so a change in what is found needs a new `TEXT_VERSION` in `lexicon.py`.
"""
