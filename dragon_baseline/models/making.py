"""What a part of a saved model was made from, and how it was tested."""

from pydantic import BaseModel


class Ingredient(BaseModel):
    """One of the candidates that a part blends."""

    name: str
    weight: float
    reports: int  # that it was trained on
    pretrained: str = ""


class Making(BaseModel):
    reports: int  # with a label
    folds: int  # of five, that were tested
    ingredients: list[Ingredient]
    shortcut: float | None = None  # the confidence from which the sparse model answers alone
    targeted: int = 0  # reports that were picked for being hard, and count in no figure
    has_test_reports: bool = False  # the figures are the saved model's own, on reports that were set aside

    def on_test_reports(self) -> "Making":
        return self.model_copy(update={"has_test_reports": True})
