"""What the image does when Grand Challenge starts it."""

from pathlib import Path

from dragon_baseline.errors import InputError, exit_on_error
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.log import print_messages
from dragon_baseline.pipeline.preparation import check_learners
from dragon_baseline.pipeline.run import run_job
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.settings import Settings, load_settings, misspelt_variables
from dragon_baseline.task.files import read_job, read_json
from dragon_baseline.task.table import task_table

MODEL_ARCHIVE = Path("/opt/ml/model")  # exists on the platform even without an archive


def process(settings_file: Path, input_folder: Path = Path("/input"), output_folder: Path = Path("/output")) -> None:
    with exit_on_error(), print_messages():
        started = process_start()
        settings = with_archive(load_settings(settings_file))
        job = read_job(input_folder, drop_bad_cases=settings.drop_bad_cases)
        run_job(job, output_folder, settings, started=started)


def with_archive(settings: Settings, archive: Path = MODEL_ARCHIVE) -> Settings:
    """Uploaded encoders go before those in the image, and an uploaded language model replaces the image's."""
    uploaded = uploaded_models(archive)
    language_models = [folder for folder in uploaded if is_language_model(Path(folder))]
    encoders = [folder for folder in uploaded if folder not in language_models]
    others = [name for name in settings.model if archive / name not in [archive, *map(Path, uploaded)]]
    named = [folder for folder in language_models if settings.llm and Path(folder) == archive / settings.llm]
    changes = {"model": encoders and encoders + others, "llm": next(iter(named + language_models), None)}
    return settings.model_copy(update={name: value for name, value in changes.items() if value})


def is_language_model(folder: Path) -> bool:
    """A chat model or an encoder-decoder. A decoder without a chat template can serve as an encoder."""
    config = read_json(folder / "config.json")
    tokenizer = read_json(file) if (file := folder / "tokenizer_config.json").is_file() else {}
    chats = "chat_template" in tokenizer or (folder / "chat_template.jinja").is_file()
    writes = any(name.endswith(("CausalLM", "Generation")) for name in config.get("architectures") or [])
    return bool(config.get("is_encoder_decoder")) or (chats and writes)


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
        if misspelt := misspelt_variables():
            print(*misspelt, sep="\n")
        if settings.strict or settings.debug or settings.described_hardware:
            raise InputError("The settings strict, debug and described_hardware are not for a submitted image")
        if settings.llm_url:
            raise InputError("The settings name a server in llm_url, but the image has no network")
        for task_name in task_table():
            find_guideline(settings, task_name)
        print(f"Each job gets {settings.time_limit:g} s, with {', '.join(settings.taking_part)}")
