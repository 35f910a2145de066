"""What the image does when Grand Challenge starts it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from dragon_baseline.errors import InputError, exit_on_error
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.log import print_messages
from dragon_baseline.pipeline.preparation import check_each_task, check_learners, open_job
from dragon_baseline.pipeline.run import run_job
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.settings import Settings, TaskSettings, load_task_settings, misspelt_variables
from dragon_baseline.task.files import read_json
from dragon_baseline.task.table import task_table

MODEL_ARCHIVE = Path("/opt/ml/model")  # exists on the platform even without an archive


def process(settings_file: Path, input_folder: Path = Path("/input"), output_folder: Path = Path("/output")) -> None:
    with exit_on_error(), print_messages():
        started = process_start()
        job, settings = open_job(input_folder, with_uploads(load_task_settings(settings_file)))
        run_job(job, output_folder, settings, started=started)


def with_uploads(all_settings: TaskSettings) -> TaskSettings:
    """Add the uploaded models. A task whose own table names its models keeps those."""
    by_task = {
        name: with_archive(settings, MODEL_ARCHIVE, keep=all_settings.tables[name])
        for name, settings in all_settings.by_task.items()
    }
    return replace(all_settings, general=with_archive(all_settings.general, MODEL_ARCHIVE), by_task=by_task)


def with_archive(settings: Settings, archive: Path, keep: Collection[str] = ()) -> Settings:
    """Uploaded encoders go before those in the image, and an uploaded language model replaces the image's."""
    uploaded = uploaded_models(archive)
    language_models = [folder for folder in uploaded if is_language_model(Path(folder))]
    encoders = [folder for folder in uploaded if folder not in language_models]
    others = [name for name in settings.model if archive / name not in [archive, *map(Path, uploaded)]]
    named = [folder for folder in language_models if settings.llm and Path(folder) == archive / settings.llm]
    changes = {"model": encoders and encoders + others, "llm": next(iter(named + language_models), None)}
    return settings.model_copy(update={name: value for name, value in changes.items() if value and name not in keep})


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
        all_settings = load_task_settings()
        all_settings.check_names()
        check_each_task(all_settings, _check_for_image)
        if misspelt := misspelt_variables():
            print(*misspelt, sep="\n")
        for task_name in task_table():
            find_guideline(all_settings.for_task(task_name), task_name)
        for name, settings in {"Each job": all_settings.general, **all_settings.by_task}.items():
            print(f"{name} gets {settings.time_limit:g} s, with {', '.join(settings.taking_part)}")


def _check_for_image(settings: Settings) -> None:
    check_learners(settings)
    if settings.strict or settings.debug or settings.described_hardware:
        raise InputError("The settings strict, debug and described_hardware are not for a submitted image")
    if settings.llm_url:
        raise InputError("The settings name a server in llm_url, but the image has no network")
