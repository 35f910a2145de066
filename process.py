"""The image's entry point: one DRAGON job, from /input to /output.

What is submitted is set in resources/settings.toml. A subclass of `dragon_baseline.DragonBaseline` can take
this file's place; see docs/upstream.md.
"""

from pathlib import Path

from dragon_baseline.pipeline.submission import process

if __name__ == "__main__":
    process(Path(__file__).parent / "resources" / "settings.toml")
