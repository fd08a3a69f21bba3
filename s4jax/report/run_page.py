"""One self-contained HTML page that says how a run went."""

from collections.abc import Iterator, Mapping

from etils import epath

from s4jax.report import charts, pages
from s4jax.report.findings import Curve, Run, Validation
from s4jax.report.verdict import verdict
from s4jax.structures.difference import FEWEST_IMAGES


def write_page(path: epath.Path, run: Run) -> None:
    models = run.validated
    pages.write(
        path,
        "run.html",
        run=run,
        verdict=verdict(run),
        models=models,
        fewest_images=FEWEST_IMAGES,
        charts=dict(_charts(run, models)),
    )


def _charts(run: Run, models: Mapping[str, Validation]) -> Iterator[tuple[str, str]]:
    """Titles and pictures."""
    if models:
        curves = {name: each.precision_by_recall for name, each in models.items()}
        dots = [(each.recall, each.precision) for each in models.values()]
        title = "Precision against recall, over all classes. A dot marks a model's threshold."
        yield title, charts.precision_recall(curves, dots)
    for stage, tagged in run.curves.items():
        if losses := _group(tagged, "train/", but="gradient_norm"):
            total_first = dict(sorted(losses.items(), key=lambda item: item[0] != "loss"))
            yield f"{stage}: the loss and its terms", charts.by_step(total_first, "loss")
        scores = _group(tagged, "val/", but="threshold")
        if any(len(curve) > 1 for curve in scores.values()):
            plain = {name: curve for name, curve in scores.items() if "_" not in name}
            yield f"{stage}: validation", charts.by_step(plain, "score")


def _group(tagged: Mapping[str, Curve], prefix: str, but: str) -> dict[str, Curve]:
    named = {tag.removeprefix(prefix): x for tag, x in tagged.items() if tag.startswith(prefix)}
    return {name: curve for name, curve in named.items() if name != but}
