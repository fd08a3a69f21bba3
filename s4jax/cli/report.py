"""The commands whose results are for people. Each imports its work itself."""

from typing import Any

from absl.flags import DEFINE_bool, DEFINE_integer

from s4jax.cli.command import Command, Flag


def _report(given: Any) -> object:
    from s4jax.selftrain.report import write_report

    return write_report(given.operands[0], given.out)


def _review(given: Any) -> object:
    from s4jax.selftrain.review import GUIDE, review

    count = review(given.operands[0], given.out, given.count, masks=not given.boxes)
    return f"{count} images written to {given.out}. Its {GUIDE} shows where to look."


REPORT = Command(
    "report",
    "Write one HTML page about a run: which model to deploy, and why.",
    [Flag("out", "The file to write; RUN/report.html by default.")],
    _report,
    operand="RUN",
)

REVIEW = Command(
    "review",
    "Write the most doubtful mined images as COCO, to correct in a labelling tool.",
    [
        Flag("out", "A new folder for the images and their labels.", required=True),
        Flag("count", "How many images; 100 by default.", DEFINE_integer, 100),
        Flag("boxes", "Leave out the masks, as Label Studio needs.", DEFINE_bool, False),
    ],
    _review,
    operand="MINED",
)
