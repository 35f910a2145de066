"""Fine-tunes a Hugging Face encoder, fully or with LoRA."""
