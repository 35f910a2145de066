import runpy
from pathlib import Path

import pytest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def row(ent, study="s1", **cells):
    return {"study_id": study, "ent": ent, "dx_status": "positive", "dx_certainty": "definitive", **cells}


def timeline(column, *, is_truth):
    second = {"improved": "decreased"} if is_truth else {"entity_group": "pleural effusion left"}
    rows = [
        row("effusion", location="left", entity_group="effusion left"),
        row("fever", entity_group="fever"),
        row("effusion", "s2", location="left", entity_group="effusion left") | second,
        row("fever", "s2", entity_group="fever") | {column: 1 + is_truth},
    ]
    return [{"subject_id": "p1", "sequence": own["study_id"][1], column: 1} | own for own in rows]


CHEST = [
    row("opacity", location="right lower lobe", morphology="patchy"),
    row("pneumonia", dx_certainty="tentative"),
    row("pneumothorax", dx_status="negative"),
]
# The truth, the result, and the package's score under exact, Jaccard and MiniLM similarity.
CASES = {
    "partly right": (CHEST, [row("opacity", location="right lobe"), row("pneumonia")], (1 / 3, 0.540392, 0.690179)),
    "episodes": (timeline("episode", is_truth=True), timeline("episode", is_truth=False), (0.625, 0.765351, 0.783666)),
    "temporal groups": (
        timeline("temporal_group", is_truth=True),
        timeline("temporal_group", is_truth=False),
        (0.75, 0.890351, 0.908666),
    ),
    "status": ([row("pneumothorax", dx_status="negative")], [row("pneumothorax")], (1 / 6,) * 3),
    "repeats": ([row("edema")], [row("edema")] * 3, (1, 1, 1)),
    "spaces": ([row("edema") | {"no change": "stable"}], [row("edema")], (0, 0.428571, 0.753929)),
    "underscores": ([row("edema", no_change="stable")], [row("edema")], (1, 1, 1)),
    "side": ([row("effusion", location="left")], [row("effusion", location="right")], (0, 0.25, 0.914925)),
}
CORRECTED_LIKE = {"temporal groups": "episodes", "underscores": "spaces"}


def score(desk, truth, result, flags=""):
    desk.write("truth.csv", truth)
    desk.write("result.csv", result)
    return desk.scores(f"truth.csv result.csv --schema lunguage {flags}")["results"][0]["lunguagescore"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("encoder", ["exact", "jaccard", pytest.param(MINILM, marks=pytest.mark.slow)])
def test_known_values_as_the_package_and_corrected(desk, case, encoder):
    truth, result, _ = CASES[case]
    for flag, like in (("--as-package", case), ("", CORRECTED_LIKE.get(case, case))):
        expected = CASES[like][2][("exact", "jaccard", MINILM).index(encoder)]
        *_, last = score(desk, truth, result, f"--encoder {encoder} {flag}").values()
        assert last["score"] == pytest.approx(expected, abs=1e-4 if encoder == MINILM else 1e-6)


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [
        ("exact", (0.416667, 0.277778)),
        ("jaccard", (0.675490, 0.450327)),
        pytest.param(MINILM, (0.844522, 0.583534), marks=pytest.mark.slow),
    ],
)
def test_precision_and_recall(desk, encoder, expected):
    single = score(desk, *CASES["partly right"][:2], f"--encoder {encoder}")["single"]
    assert (single["precision"], single["recall"]) == pytest.approx(expected, abs=1e-4 if encoder == MINILM else 1e-6)


def test_random_rows_score_as_they_did_in_the_package(desk):
    """`benchmarks/lunguage_peer.py` runs lunguage-score 1.0.0 on these rows, and prints the expected figures."""
    random_rows = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/lunguage_peer.py"))["random_rows"]
    scores = score(desk, *random_rows(0, 100), "--as-package --encoder jaccard")
    figures = [own[name] for own in scores.values() for name in ("score", "precision", "recall")]
    recorded = [0.631962527, 0.647768339, 0.637717567, 0.622962205, 0.632763396, 0.620227318]
    assert figures == pytest.approx(recorded, abs=1e-6)


def test_an_empty_prediction_costs_unless_scored_as_the_package(desk):
    truth, result = [row("edema"), row("edema", "s2")], [row("edema"), row("", "s2"), row("edema", "s3")]
    corrected = score(desk, truth, result)["single"]
    assert (corrected["score"], corrected["only_in_truth"], corrected["only_in_result"]) == (0.5, 1, 1)
    assert score(desk, truth, result, "--as-package")["single"]["score"] == 1


def test_the_order_of_rows_counts_only_as_the_package(desk):
    def both_orders(flags):
        results = ([row(name) for name in names] for names in ("aac", "caa"))
        return [
            score(desk, [row("a"), row("b")], own, f"--encoder exact {flags}")["single"]["score"] for own in results
        ]

    assert both_orders("--as-package") == pytest.approx([0.4, 0.5])
    assert len(set(both_orders(""))) == 1


def test_a_wrong_side_shows_beside_the_score(desk):
    single = score(desk, *CASES["side"][:2])["single"]
    assert (single["same_side"], single["same_status"]) == (0, 1)


def test_the_published_files_spellings(desk):
    shared = {"subject_id": "p1", "measurement": "3"}
    truth = [
        row("Tube", location="loc: carina, det: above", section="imp", sequence="0.0", **shared)
        | {"gt_entity_group": "tube", "gt_temporal_group": "1.0", "past_hx": "known"},
        row("fever", section="hist", sequence="0.0", **shared),
    ]
    result = [
        row("", location="carina, above", section="impr", sequence="1", **shared)
        | {"entity": "tube", "LLM_cluster": "tube", "temporal_group": "1", "past hx": "known"}
    ]
    del result[0]["ent"]
    scores = score(desk, truth, result, "--encoder exact --sections find,impr")
    assert (scores["single"]["score"], scores["sequential"]["score"]) == (1, 1)


def test_there_is_no_sequential_score_without_groups(desk):
    truth = timeline("episode", is_truth=True)
    assert list(score(desk, truth, [own | {"entity_group": ""} for own in truth])) == ["single"]
    assert "result.csv has no entity_group" in Path("scores.json").read_text()
