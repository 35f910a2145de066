"""What a run tells its user. Report text never goes in."""


class Journal:
    """Prints plain lines on stdout, and keeps the warnings for `run.json`."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def note(self, message: str) -> None:
        print(message, flush=True)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.note(f"Warning: {message}")

    def progress(self, name: str, fraction: float) -> None:
        """Only a terminal shows progress."""


class QuietJournal(Journal):
    """Keeps the warnings and prints nothing."""

    def note(self, message: str) -> None:
        pass
