"""A paragraph for a paper's methods section."""

from .._model.objective import NEIGHBOURS
from .._version import __version__
from ..comparisons import Comparisons
from ..report import Report
from .dimension import RULE


def _answers(study: Comparisons, report: Report) -> str:
    people = f" from {len(report.participants):,} participants" * (len(report.participants) > 1)
    counts = {
        "attention checks": study.n_attention_checks,
        "unanswered": study.n_unanswered,
        **(study.reading.left_out if study.reading else {}),
    }
    left_out = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    return (
        f"We fitted {len(study):,} {study.kind.replace('_', '-')} answers{people}, about"
        f" {study.n_items:,} items, with lloe_native {__version__} (seed {report.seed})."
        + f" Rows left out: {left_out}."
        * bool(left_out)
    )


def methods_paragraph(
    study: Comparisons, report: Report, dimension: int, n_unplaced: int, n_refits: int
) -> str:
    sentences = [_answers(study, report)]
    if n_unplaced:
        sentences.append(f"{n_unplaced:,} item(s) had too few answers to be given a position.")
    if report.loss_name == "probit":
        sentences.append(
            "The scale was estimated by maximum-likelihood difference scaling (Maloney & Yang"
            " 2003)."
        )
    else:
        sentences.append(
            f"The map has {dimension} dimension(s), and minimises the {report.loss_name} loss with"
            f" an L2 penalty of {report.regularization:.3g}."
        )
    if report.feature_regularization > 0:
        sentences.append(
            "Each point was a learnt function of its item's features plus an offset. That penalty"
            f" was on the offsets, and one of {report.feature_regularization:.3g} on the function."
        )
    if report.clustered:
        sentences.append(
            f"The penalty drew each item towards the mean of its {NEIGHBOURS} nearest, which"
            " predicted"
            " validation answers better than a pull to the origin."
        )
    if report.weight_regularization > 0:
        sentences.append(
            "Each participant had a weight on each axis (Carroll & Chang 1970), with an L2 penalty"
            f" of {report.weight_regularization:.3g} on its logarithm."
        )
    if report.dimension_curve:
        tried = ", ".join(f"{point['n_components']:g}" for point in report.dimension_curve)
        sentences.append(
            f"Of {tried}, the dimension was {RULE}. Folds kept all answers to one question"
            " together."
        )
    if report.n_held_out:
        sentences.append(
            f"Before the final fit, {report.n_held_out:,} answers were held out;"
            f" {1 - report.held_out_error:.1%} of their {report.measure} were predicted, where"
            f" chance is {report.chance:.1%}."
        )
    if n_refits:
        units = "participants" if len(report.participants) > 1 else "answers"
        sentences.append(
            f"Intervals are t intervals from {n_refits:,} bootstrap resamples of the {units}."
        )
    return " ".join(sentences)
