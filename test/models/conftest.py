import pytest
from sheets import SCHEMA, reports, study

import dragon_baseline


@pytest.fixture(scope="session")
def cyst_model(tmp_path_factory):
    return dragon_baseline.fit(reports(), tmp_path_factory.mktemp("cyst"), text="text", label="cyst", learners="sparse")


@pytest.fixture(scope="session")
def study_model(tmp_path_factory):
    """One model for a sheet with every kind of field. Some cells are empty, and one label is wrong."""
    folder, frame = tmp_path_factory.mktemp("study"), study()
    frame.loc[50:, "side"] = ""
    frame.loc[9, "cyst"] = "Nee"
    (folder / "schema.toml").write_text(SCHEMA)
    options = {"text": "text", "schema": folder / "schema.toml", "group": "patient", "learners": "sparse"}
    return dragon_baseline.fit(frame, folder / "model", **options)
