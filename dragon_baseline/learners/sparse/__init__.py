"""The learner that needs no pretrained model. It takes seconds, and answers if every other learner fails.

Start at `learner.py`. It trains linear models for classes, a number picker for numbers, or a CRF for tags.
The labelling page uses these models too.
"""
