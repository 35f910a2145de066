"""An encoder's entry in `run.json`: what was planned, and what was then done."""

from pydantic import BaseModel, ConfigDict, Field

from dragon_baseline.learners.encoder.probe.recipe import ProbePlan
from dragon_baseline.learners.encoder.recipe import Recipe
from dragon_baseline.learners.encoder.schedule import Stage
from dragon_baseline.runtime.hardware import Hardware


class TrainingRecord(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True)

    stages: list[Stage] = Field(alias="legs")  # their name in the file
    steps: int
    epochs: float
    kept_step: int
    stopped_early: bool
    repairs: list[str]
    tokens_per_pass: int
    replayed_passes: int = 0  # from CUDA graphs
    share_of_words_read: float
    cut_tokens: int
    cases_per_second: float
    tokens_per_second: float


class EncoderPlan(BaseModel):
    hardware: Hardware
    speed: float  # tokens a second that one layer trains on
    recipe: Recipe
    revision: str | None = None  # the model's commit, once it was used; a folder of one's own has none
    probe: ProbePlan | None = None  # whose head it starts from
    outcome: TrainingRecord | None = None  # once it is carried out
