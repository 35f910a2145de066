"""Zero- and few-shot prompting of a language model, and fine-tuning it with LoRA."""
