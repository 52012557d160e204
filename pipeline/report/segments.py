"""Where the final entry goes wrong: by kind of row, and by the ids that cost most."""

from dataclasses import dataclass

import numpy as np

from ratecraft.pipeline.stages.results import Results

COUNT_EDGES = (1, 2, 3, 5, 10, 30, 100, 1000)
FEWEST_ROWS, FEWEST_USERS = 50, 10  # of a segment that stands alone
MOST_NAMED = 6
CLEAR_FROM = 3.0  # standard errors


@dataclass(frozen=True)
class Segment:
    """``cost`` is how much the whole score would gain if these rows scored like the average one."""

    label: str
    rows: int
    users: int
    score: float
    bias: float
    cost: float
    is_clearly_worse: bool  # than the average, by more than the luck of its users

    @property
    def is_sizeable(self) -> bool:
        return self.rows >= FEWEST_ROWS and self.users >= FEWEST_USERS


class Segments:
    def __init__(self, results: Results, chosen: np.ndarray) -> None:
        """Of the ``chosen`` training rows, predicted as they would be submitted."""
        self.features, self.rows = results.features, results.problem.train[chosen]
        objective, self.known = self.features.objective, self.features.known_in_fold[chosen]
        self.metric, self.ratings = (
            objective.metric,
            objective.truth(results.problem.ratings[chosen]),
        )
        self.predictions = objective.submitted(results.postprocessed.final.out_of_fold[chosen])
        self.losses = self.metric.loss(self.predictions, self.ratings)

    def kinds(self) -> dict[str, list[Segment]]:
        """Under each heading, two or more sizeable segments that divide the rows between them."""
        found = {
            "Ratings known of the user": self._by_count(self.known.user_count, "user"),
            "Ratings known of the item": self._by_count(self.known.item_count, "item"),
        }
        for block in self.rows.blocks:
            if block.absent.any() and not block.absent.all():
                sides = (f"In {block.name}", ~block.absent), (f"Not in {block.name}", block.absent)
                found[f"Side table {block.name}"] = [self._segment(*side) for side in sides]
        return {
            heading: own
            for heading, own in found.items()
            if len(own) > 1 and all(segment.is_sizeable for segment in own)
        }

    def costliest(self) -> dict[str, list[Segment]]:
        """For each role, the ids whose losses add up to most beyond the average."""
        competition, found = self.features.competition, {}
        for role, ids in self.features.encoder.ids.items():
            codes = self.rows.ids(role)[0]
            excess = np.bincount(codes, self.losses - self.losses.mean())
            worst = [at for at in np.argsort(-excess)[:MOST_NAMED] if excess[at] > 1e-9]
            titles = competition.titles if role == "item" else {}
            column = getattr(competition.schema.roles, role)
            found[role] = [
                self._segment(titles.get(ids[at], f"{column} {typed}"), codes == at)
                for at, typed in zip(worst, competition.as_typed(role, ids[worst]), strict=True)
            ]
        return {role: own for role, own in found.items() if own}

    def _by_count(self, counts: np.ndarray, role: str) -> list[Segment]:
        """A range that is too small joins the next, and the last one joins the one before."""
        starts = [0]
        for edge in COUNT_EDGES:
            parts = (counts >= starts[-1]) & (counts < edge), counts >= edge
            if all(self._is_sizeable(part) for part in parts):
                starts.append(edge)
        segments = []
        for start, stop in zip(starts, [*starts[1:], np.inf], strict=True):
            own = (counts >= start) & (counts < stop)
            low, high = int(counts[own].min()), int(counts[own].max())
            label = f"{low:,} to {high:,}" if high > low else str(low or f"0 (new {role}s)")
            segments.append(self._segment(label, own))
        return segments

    def _is_sizeable(self, own: np.ndarray) -> bool:
        return own.sum() >= FEWEST_ROWS and self._users(own) >= FEWEST_USERS

    def _users(self, own: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self.rows.user[own])))

    def _segment(self, label: str, own: np.ndarray) -> Segment:
        metric, mean = self.metric, self.losses.mean()
        evened = np.where(own, mean, self.losses).mean()
        excess = np.bincount(self.rows.user[own], self.losses[own] - mean)
        return Segment(
            label,
            rows=int(own.sum()),
            users=self._users(own),
            score=metric.score(self.predictions[own], self.ratings[own]),
            bias=float(np.mean(self.predictions[own] - self.ratings[own])),
            cost=float(metric.sign * (metric.of_mean(mean) - metric.of_mean(evened))),
            is_clearly_worse=excess.sum() > CLEAR_FROM * np.linalg.norm(excess),
        )
