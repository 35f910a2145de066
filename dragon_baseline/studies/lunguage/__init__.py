"""Chest X-ray reports as LUNGUAGE's rows and timelines, and their score. Start at `extractor.py`.

Stage one makes a row for each finding (`rules.py`), and stage two follows each finding through a patient's studies
(`timeline.py`). `prompted.py` does both with a language model, and `scoring/` computes LUNGUAGESCORE.
"""
