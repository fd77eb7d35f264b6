"""What a result knows about itself."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._util.labels import listed
from ._util.types import Array


def warn_unplaced(names: list[Any]) -> None:
    if names:
        warnings.warn(
            f"the answers could not place {len(names):,} item(s), which are NaN rows:"
            f" {listed(names)}",
            stacklevel=3,
        )


def position_bias(first: int, total: int, chance: float = 0.5) -> float:
    """How much more often than by chance the first option shown was chosen; NaN for few choices."""
    return first / total - chance if total >= 30 else math.nan


@dataclass(repr=False, eq=False)
class Report:
    """The cost and quality of an embedding. docs/api.md describes each field."""

    method: str = ""
    n_comparisons: int = 0
    held_out_error: float = math.nan
    n_held_out: int = 0
    standard_error: float = math.nan
    measure: str = "choices"
    chance: float = 0.5
    unplaced: list[Any] = field(default_factory=list)
    loss: float = math.nan
    stop_reason: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    seed: int = 0
    position_bias: float = math.nan
    feature_error: float = math.nan

    # From an oracle.
    route: str = ""
    neighbor_error: float = math.nan
    worst_region_error: float = math.nan
    wrong_answer_rate: float = math.nan
    reference_size: int = 0
    n_landmarks: int = 0
    refined: bool = False
    n_from_journal: int = 0

    # From collected comparisons.
    loss_name: str = ""
    regularization: float = math.nan
    clustered: bool = False
    feature_regularization: float = math.nan
    weight_regularization: float = math.nan
    n_attention_checks: int = 0
    n_unanswered: int = 0
    noise_ceiling: float = math.nan
    neighbors_kept: float = math.nan
    n_repeated: int = 0
    n_resampled: float = math.nan
    item_errors: Array = field(default_factory=lambda: np.empty(0))
    participants: list[dict[str, Any]] = field(default_factory=list)
    methods: str = ""
    dimension_curve: list[dict[str, float]] = field(default_factory=list)

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())

    @property
    def _like_guessing(self) -> bool:
        """Whether the held-out answers are enough to tell, and show no real gain on chance."""
        gain, spread = 1 - self.held_out_error - self.chance, self.standard_error
        if math.isnan(spread):
            spread = math.sqrt(self.chance * (1 - self.chance) / max(self.n_held_out, 1))
        return spread <= 0.065 and gain < max(0.05, 1.5 * spread)

    def __repr__(self) -> str:
        stages = ", ".join(f"{name} {seconds:.2f}" for name, seconds in self.seconds.items())
        measured = f"{self.held_out_error:.4f} on {self.n_held_out:,} answers"
        if self.standard_error >= 0:
            measured = measured.replace(" on", f" ± {self.standard_error:.4f} on")
        if self.loss_name or self.chance != 0.5 or self.measure != "choices":
            measured += f", by {self.measure}; guessing has {1 - self.chance:.2f}"
        ceiling = (
            f"{self.noise_ceiling:.4f} accuracy"
            + bool(self.n_repeated) * f", from {self.n_repeated:,} repeated questions"
        )
        left_out = f"{self.n_attention_checks:,} attention checks, {self.n_unanswered:,} unanswered"
        # Worth a line once it is both large and four standard errors from none.
        biased = abs(self.position_bias) > max(0.05, 2 / math.sqrt(max(self.n_comparisons, 1)))
        bias = f"the first option is chosen {100 * self.position_bias:+.0f} points from chance"
        statuses = Counter(one.get("status") for one in self.participants)
        lines = {
            "method": self.method,
            "held-out error": measured if self.n_held_out else "not measured: too few answers",
            "features alone": self.feature_error >= 0 and f"{self.feature_error:.4f} on the same",
            "among neighbours": self.neighbor_error >= 0 and f"{self.neighbor_error:.4f}",
            "lists kept": self.neighbors_kept >= 0
            and f"{self.neighbors_kept:.1%} of the neighbours",
            "worst region": self.worst_region_error >= 0 and f"{self.worst_region_error:.4f}",
            "noise ceiling": self.noise_ceiling >= 0 and ceiling,
            "wrong answers": self.wrong_answer_rate > 0 and f"about {self.wrong_answer_rate:.1%}",
            "participants": ", ".join(
                f"{count:,} {status}" for status, count in statuses.most_common() if status
            ),
            "position bias": biased and bias,
            "comparisons": f"{self.n_comparisons:,}",
            "from the journal": self.n_from_journal and f"{self.n_from_journal:,}",
            "left out": (self.n_attention_checks or self.n_unanswered) and left_out,
            "reference": (
                self.n_landmarks and f"{self.reference_size:,} items, {self.n_landmarks} landmarks"
            ),
            "unplaced": self.unplaced and f"{len(self.unplaced):,} ({listed(self.unplaced)})",
            "loss": self.loss >= 0 and f"{self.loss:.6g} ({self.stop_reason})",
            "seconds": stages and f"{self.total_seconds:.2f} ({stages})",
        }
        rows = [f"{name:<18}{text}" for name, text in lines.items() if text]
        return "\n".join(rows + [f"- {note}" for note in self.notes])
