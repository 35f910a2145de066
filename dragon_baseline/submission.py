"""What the image does when Grand Challenge starts it."""

from pathlib import Path

from dragon_baseline.errors import exit_on_error
from dragon_baseline.journal import Journal
from dragon_baseline.pipeline import run_job
from dragon_baseline.planning.clock import process_start
from dragon_baseline.planning.settings import load_settings
from dragon_baseline.preparation import check_learners
from dragon_baseline.task.files import read_job

MODEL_ARCHIVE = Path("/opt/ml/model")  # exists on the platform even without an archive


def process(settings_file: Path, input_folder: Path = Path("/input"), output_folder: Path = Path("/output")) -> None:
    with exit_on_error():
        started = process_start()
        settings = load_settings(settings_file)
        if uploaded := uploaded_models(MODEL_ARCHIVE):
            others = [
                name for name in settings.model if MODEL_ARCHIVE / name not in [MODEL_ARCHIVE, *map(Path, uploaded)]
            ]
            settings = load_settings(settings_file, model=uploaded + others)
        job = read_job(input_folder, drop_bad_cases=settings.drop_bad_cases)
        run_job(job, output_folder, settings, Journal(), started=started)


def uploaded_models(archive: Path) -> list[str]:
    """The archive is a model folder, or holds several."""
    if (archive / "config.json").is_file():
        return [str(archive)]
    return [str(config.parent) for config in sorted(archive.glob("*/config.json"))]


def check_settings() -> None:
    """A build step: a wrong setting should stop the build, and not all 140 jobs."""
    with exit_on_error():
        settings = load_settings()
        check_learners(settings)
        print(f"Each job gets {settings.time_limit:g} s, with {', '.join(settings.learners)}")
