"""Choose the reports that are most worth labelling. `dragon label` and `dragon pick` both do that here."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from sklearn.preprocessing import normalize

from dragon_baseline.fields.field import Field, Value, is_empty
from dragon_baseline.labelled.labels import wording_of
from dragon_baseline.labelling.learner import FEWEST_EXAMPLES, QuickModel
from dragon_baseline.learners.sparse.clauses import COLUMNS, Batch
from dragon_baseline.learners.sparse.keywords import Keywords

# These were chosen on simulated readers; see `benchmarks/labelling/simulate.py --findings validation`.
KEYWORD_BONUS = 0.5  # for a report that has a field's words, though the model sees nothing in it
OTHER_FIELDS = 0.4  # how much a report gains by also teaching the fields whose turn it is not
RANDOM_EVERY = 4  # reports, as long as no field has a model
SAME_PATIENT = 0.1  # what is left of the worth of a patient's other reports
READ_CHARACTERS = 100_000  # of the reports that a number or phrase reader looks at for one choice


class Pool:
    """The reports to choose from, in random order. It also knows how rare each word is."""

    def __init__(self, texts: Sequence[str], patients: Sequence[str] = ()) -> None:
        self._patients = np.array(patients, dtype=str)
        self.batch = Batch.of(texts)
        self._counts = np.bincount(self.batch.features.indices, minlength=COLUMNS)
        self._rarity = np.log((len(texts) + 2) / (self._counts + 1))
        self._directions = normalize(self.batch.features.multiply(self._rarity).tocsr()) if texts else None

    def keywords(self, name: str, field: Field) -> Keywords:
        """The field's words that the reports use, with the most weight on the rarest."""
        keywords = Keywords.of(wording_of(name, field))
        weights = keywords.weights * self._rarity[keywords.columns] * (self._counts[keywords.columns] > 0)
        return keywords._replace(weights=weights / weights.max(initial=1e-9))

    def choose(
        self, worth: Sequence[np.ndarray], count: int, *, without: Collection[int] = (), turn: int = 0
    ) -> list[int]:
        """Positions in the pool, best first. The fields take turns, and a report like an earlier one counts less."""
        total = np.sum(worth, axis=0)
        novelty = np.ones(len(total))
        is_open = np.ones(len(total), dtype=bool)
        is_open[list(without)] = False
        chosen: list[int] = []
        for step in range(min(count, is_open.sum())):
            scores = (worth[(turn + step) % len(worth)] + OTHER_FIELDS * total + 1e-3) * novelty
            best = int(np.where(is_open, scores, -1).argmax())
            chosen.append(best)
            is_open[best] = False
            assert self._directions is not None
            novelty = np.minimum(novelty, 1 - self._directions @ self._directions[best].toarray()[0])
            if self._patients.size and self._patients[best]:
                novelty[self._patients == self._patients[best]] *= SAME_PATIENT
        return chosen

    def worth(self, model: QuickModel, labelled: Batch, values: Sequence[Value], seed: int = 0) -> np.ndarray:
        """How much each report would teach one field, from 0 to about 1."""
        seen = labelled.features[:, model.keywords.columns]
        times, hits = seen.getnnz(axis=0), seen.T @ np.array([not is_empty(value) for value in values], dtype=float)
        # A keyword that keeps leading to nothing loses its pull.
        weights = model.keywords.weights * (hits + 1) / (times + 1)
        matches = self.batch.features[:, model.keywords.columns]
        promise = matches @ weights
        promise /= max(promise.max(initial=0), 1e-9)
        if not (model.is_taught and model.classifier):
            # Once enough has been found, all labels so far are alike, and the model lacks reports of another kind.
            return promise if sum(not is_empty(value) for value in values) < FEWEST_EXAMPLES else 1 - promise
        probabilities = model.classifier.probabilities(self.batch)
        second, first = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)[:, -2:].T
        sees_nothing = np.array(list(map(is_empty, model.classifier.classes)))[probabilities.argmax(axis=1)]
        # A keyword that no labelled report has may name a choice that the model has never seen.
        untried = (matches @ (model.keywords.weights * (times == 0))).clip(max=1)
        worth = 1 - (first - second) + KEYWORD_BONUS * np.maximum(promise * sees_nothing, untried)
        if model.reader:
            likely = np.random.default_rng(seed).permutation(np.flatnonzero(~sees_nothing))
            lengths = np.cumsum([len(self.batch.texts[index]) for index in likely[:1000]])
            likely = likely[: max(int(np.searchsorted(lengths, READ_CHARACTERS)), 20)]
            guesses = model.reader.read([self.batch.texts[index] for index in likely]) if likely.size else []
            worth[likely] = np.maximum(worth[likely], [min(2 * (1 - guess.confidence), 1) for guess in guesses])
        return worth


def fit_and_choose(
    pool: Pool,
    fields: Mapping[str, Field],
    examples: Mapping[str, tuple[Batch, Sequence[Value]]],
    count: int,
    *,
    without: Collection[int] = (),
    turn: int = 0,
) -> tuple[dict[str, QuickModel], list[int]]:
    """Train a model for each field on its examples, and choose positions in the pool with them."""
    models = {name: QuickModel.fit(f, pool.keywords(name, f), *examples[name]) for name, f in fields.items()}
    worth = [pool.worth(model, *examples[name], seed=turn) for name, model in models.items()]
    chosen = pool.choose(worth, count, without=without, turn=turn)
    if not any(model.is_taught for model in models.values()):
        # The fields' words may find nothing but yes, and a model needs to see no as well.
        taken = {*without, *chosen}
        others = (position for position in range(len(pool.batch.texts)) if position not in taken)
        for at, position in zip(range(RANDOM_EVERY - 1, len(chosen), RANDOM_EVERY), others, strict=False):
            chosen.insert(at, position)
    return models, chosen[:count]
