"""Simulates the regret of promotion rules on small validation sets.

    python -m benchmarks.promotion DATA RESULTS --metric=icdar15

A teacher and a student are two randomly degraded copies of the detections in RESULTS, and their
true scores are those on all of DATA. Each rule sees only a resampled validation set. Its regret is
the true score of the better model minus that of the chosen one.
"""

import argparse
import dataclasses

import numpy as np
from etils import epath

from s4jax.data.sources import open_data
from s4jax.evaluation import coco, matches, metrics, results
from s4jax.evaluation.matches import Outcome

_PAIR_COUNT, _DRAW_COUNT, _RESAMPLE_COUNT = 200, 4, 100
_VALIDATION_SIZES = (10, 30, 100)
_TEACHER_ERROR_RATE, _ERROR_RATE_STD = 0.15, 0.03
# Each rule promotes the student if this quantile of the bootstrapped gain is at least 0.
_QUANTILE_BY_RULE = {"clearly better": 0.025, "80% sure": 0.2, "not clearly worse": 0.975}


def degrade(
    record: matches.Matches, error_rate: float, rng: np.random.Generator
) -> matches.Matches:
    """Turns each true positive into a false positive with probability `error_rate`."""
    is_lost = (rng.random((len(record.scores), 1)) < error_rate) & (record.outcomes == Outcome.HIT)
    outcomes = np.where(is_lost, Outcome.FALSE_ALARM, record.outcomes)
    return dataclasses.replace(record, outcomes=outcomes[:, :1])


def compute_scores(metric: str, record: matches.Matches, weights: np.ndarray) -> np.ndarray:
    """Returns F or AP50 for each row of image `weights`."""
    if metric in metrics.F_MEASURE_METRICS:
        return matches.precision_recall_f(record, weights, 0)[2]
    return matches.average_precisions(record, weights, coco.RECALLS).mean(axis=1).filled(0)


def simulate_regrets(
    metric: str, record: matches.Matches, mean_improvement: float, size: int
) -> dict[str, float]:
    """Returns each rule's mean regret, and the mean and standard deviation of the true gain."""
    rng, image_count = np.random.default_rng(0), len(record.wanted)
    rows = []
    for _ in range(_PAIR_COUNT):
        student_rate = rng.normal(_TEACHER_ERROR_RATE - mean_improvement, _ERROR_RATE_STD)
        pair = [degrade(record, rate, rng) for rate in (student_rate, _TEACHER_ERROR_RATE)]
        for counts in rng.multinomial(size, np.full(image_count, 1 / image_count), _DRAW_COUNT):
            resamples = rng.multinomial(size, counts / size, _RESAMPLE_COUNT)
            weights = np.vstack([np.ones_like(counts), counts, resamples])
            gains = np.subtract(*(compute_scores(metric, model, weights) for model in pair))
            promotions = {"higher score": gains[1] > 0, "always": True} | {
                rule: np.quantile(gains[2:], quantile) >= 0
                for rule, quantile in _QUANTILE_BY_RULE.items()
            }
            regrets = {rule: max(gains[0], 0) - gains[0] * x for rule, x in promotions.items()}
            rows.append({"gain": gains[0], **regrets})
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return {"gain std": float(np.std([row["gain"] for row in rows])), **means}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("results")
    parser.add_argument("--metric", default="icdar15", choices=metrics.METRICS)
    args = parser.parse_args()
    data = open_data(args.data)
    truths = metrics.truths(data)
    detections = results.read(epath.Path(args.results), truths, data.classes, data.category_ids)
    record = metrics.match(args.metric, truths, detections)
    for mean_improvement in (-0.02, 0.0, 0.02, 0.05):
        for size in _VALIDATION_SIZES:
            regrets = simulate_regrets(args.metric, record, mean_improvement, size)
            cells = ", ".join(f"{name} {100 * value:.2f}" for name, value in regrets.items())
            print(f"{size:>3} images: {cells}", flush=True)


if __name__ == "__main__":
    main()
