"""Where the train step's time goes, by part of the model and by compiled operation.

    python -m benchmarks.operations --config=text_resnet18 --model=RUN/model --data=DATA

Operations can run side by side, so their times may add up to more than the step's.
"""

import argparse
import collections
import pathlib
import re
import tempfile
from typing import Any

import jax

from benchmarks import workload

_STEPS = 4
_LISTED = 60
_PARTS = ("backbone", "fpn", "rpn", "propose", "pool", "box_head", "MaskHead")
_CONTAINERS = ("while", "conditional", "call")  # Their time is that of what they hold.


def measure(work: workload.Workload) -> dict[str, Any]:
    batches = work.batches(_STEPS, work.config.train.batch_size)
    trainer = workload.Trainer(work, batches[0])
    runner = trainer.on(batches)
    for _ in range(2):  # The first trace moves the heap, and would be charged for fresh pages.
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                runner.run()
            (trace,) = pathlib.Path(folder).rglob("*.xplane.pb")
            planes = jax.profiler.ProfileData.from_file(str(trace)).planes
    sources = dict(re.findall(r'%([\w.\-]+) = .*op_name="([^"]*)"', trainer.step.as_text()))

    operations: collections.Counter[str] = collections.Counter()
    for event in (event for plane in planes for line in plane.lines for event in line.events):
        name = dict(event.stats).get("hlo_op")
        if name and not name.startswith(_CONTAINERS) and not event.name.startswith("end: "):
            # A GPU replays many kernels as one command buffer; the kernel's name then says more.
            label = name if name in sources else event.name
            operations[label] += event.duration_ns / 1e6 / len(batches)
    parts: collections.Counter[str] = collections.Counter()
    for name, milliseconds in operations.items():
        source = sources.get(name, "")
        part = next((part for part in _PARTS if part in source), "other")
        parts[part + (" backward" if "transpose(jvp" in source else "")] += milliseconds
    return {
        "milliseconds_by_part": {part: round(time, 2) for part, time in parts.most_common()},
        "milliseconds_by_operation": [
            [round(time, 3), name, sources.get(name, "")]
            for name, time in operations.most_common(_LISTED)
        ],
    }


if __name__ == "__main__":
    workload.report(measure(workload.parse(argparse.ArgumentParser())[0]))
