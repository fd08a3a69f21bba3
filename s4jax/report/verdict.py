"""The sentence that a report opens with. It assumes no knowledge of self-training."""

from s4jax.report.findings import Run
from s4jax.report.pages import percent
from s4jax.structures.difference import Difference


def verdict(run: Run) -> str:
    """Which model to deploy, and whether its gain can be told from noise."""
    if not run.is_finished or run.best is None:
        return "Deploy nothing yet: this run has not finished, and the same command continues it."
    if run.rounds is None:
        return _of_one_stage(run.scores[run.best])
    names, scores = list(run.scores), list(run.scores.values())
    if len(names) == 1:
        return (
            "Deploy the starting model: the unlabelled data gave no labels to learn from, so "
            "there is no self-trained model and no gain."
        )
    if run.profiles and run.best == names[1]:
        return _describe_distillation(run)
    chosen = names.index(run.best)
    number = max(chosen, 1)  # A teacher that was kept is held against the student that lost.
    which = f" of round {number}" if len(names) > 2 else ""
    before, after = scores[0], scores[number]
    if before is None or after is None:
        return (
            f"Test the self-trained model{which} before you deploy it: with no validation images, "
            "nothing shows whether it beats the starting model."
        )
    student = next((each.student for each in run.rounds if each.number == number), None)
    change = _change(after - before, student.total_gain if student else None)
    if not chosen:
        return (
            f"Deploy the starting model: it scores {percent(before)} and the self-trained one "
            f"{percent(after)}, {change}."
        )
    advice = "Deploy" if after > before else "Test, and only then deploy,"
    return (
        f"{advice} the self-trained model{which}: it scores {percent(after)} against the starting "
        f"model's {percent(before)}, {change}."
    )


def _describe_distillation(run: Run) -> str:
    (teacher_name, teacher), (student_name, student) = run.profiles.items()
    teacher_score, student_score = run.scores[teacher_name], run.scores[student_name]
    latencies = (
        f"takes {1000 * student.latency_seconds:.0f} ms per image, and its {teacher.backbone} "
        f"teacher {1000 * teacher.latency_seconds:.0f} ms"
    )
    if teacher_score is None or student_score is None:
        return (
            f"Test the {student.backbone} student before you deploy it: no validation images "
            f"scored it. It {latencies}."
        )
    return (
        f"Deploy the {student.backbone} student: it {latencies}. It scores "
        f"{percent(student_score)} against the teacher's {percent(teacher_score)}."
    )


def _of_one_stage(score: float | None) -> str:
    if score is None:
        return "Test this run's one model before you deploy it: no validation images scored it."
    return (
        f"Deploy this run's one model: it scores {percent(score)} on the validation images, and "
        "there is no other to compare it with."
    )


def _change(difference: float, gain: Difference | None) -> str:
    if not difference:
        return "which is no gain"
    change = f"a {'gain' if difference > 0 else 'loss'} of {100 * abs(difference):.1f} points"
    if gain is None:
        return f"{change} that has not been tested against noise"
    if gain.has_few_images:
        return f"{change} that so few validation images cannot tell from noise"
    return f"{change} that {'is too large to be' if gain.is_clear else 'cannot be told from'} noise"
