"""Trains small networks on the states of a frozen encoder. Start at `fitting.py`.

Fine-tuning reads each report many times, forwards and backwards. A probe reads it once, so a CPU can afford a larger
model. `recipe.py` plans, `frozen.py` reads, `network.py` is what learns, and `model.py` puts them together.
"""
