"""The command that checks this machine, or the image."""

from typer import Exit, Typer

from dragon_baseline.cli import options
from dragon_baseline.errors import printable
from dragon_baseline.pipeline.doctor import examine
from dragon_baseline.pipeline.submission import with_uploads

commands = Typer()


@commands.command()
@options.takes_settings("model", "llm", "llm_url", "debug")
def doctor(flags: options.SettingFlags) -> None:
    """Check this machine or image: versions, the GPU, and a real training step or prompt with each model."""
    all_settings, is_healthy = with_uploads(flags.load_by_task()), True
    if all_settings.general.debug:
        print("Debugging is on: the learners' tracebacks and output are shown. The doctor uses no real reports.")
    for diagnosis in examine(all_settings):
        is_healthy &= diagnosis.is_healthy
        mark = "ok    " if diagnosis.is_healthy else "FAILED"
        print(printable(f"{mark} {diagnosis.subject}: {diagnosis.detail}"), flush=True)
    if not is_healthy:
        raise Exit(1)
