"""Zero- and few-shot prompting of a language model, and fine-tuning it with LoRA.

Start with `learner.py`, which chooses a way to prompt. `model.py` writes the prompts, and `forms/` turns the replies
into probabilities.
"""
