"""What encoders and language models share: the device that they run on, and where their files are."""
