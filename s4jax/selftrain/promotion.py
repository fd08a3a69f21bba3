"""Decides whether a student replaces its teacher, and states why."""

import dataclasses

from s4jax.mining.domain_shift import MIN_SHIFT_AUC
from s4jax.structures.difference import Difference

DISTILLATION_REASON = (
    "The student is kept whatever its score: it has the configured architecture, and its teacher "
    "does not."
)


@dataclasses.dataclass(frozen=True)
class Decision:
    is_promoted: bool
    reason: str


@dataclasses.dataclass(frozen=True)
class PromotionRule:
    """The higher validation score wins, unless the validation set cannot show the student's gain.

    That is so if it was held out of the labelled data and the pool is from another domain. The
    student then wins unless its 95% interval lies below 0.
    """

    is_held_out: bool
    domain_auc: float | None
    """None if the pool was not compared with the labelled data."""
    is_version_1: bool = False
    """Such a run assumed that the pool is from another domain, and resumes with that rule."""

    def decide(
        self, student_score: float | None, teacher_score: float | None, gain: Difference | None
    ) -> Decision:
        if student_score is None or teacher_score is None:
            return Decision(True, "The student is kept untested, since there is no validation set.")
        images = "the held-out labelled images" if self.is_held_out else "the validation images"
        scores = (
            f"The student scores {100 * student_score:.1f} against its teacher's "
            f"{100 * teacher_score:.1f} on {images}."
        )
        is_other_domain, domain = self._describe_domain()
        if student_score > teacher_score:
            return Decision(True, f"{scores}{domain} The student is kept for its higher score.")
        if gain is None or not is_other_domain:
            return Decision(False, f"{scores}{domain} The teacher is kept: it scores no lower.")
        interval = f"(95% interval of the gain: {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
        if gain.high < 0:
            outcome = f"The teacher is kept, since the student is significantly worse {interval}."
        else:
            outcome = f"The student is kept, since it is not significantly worse {interval}."
        advice = "Pass --val with labelled images of the pool's domain to measure the gain."
        return Decision(gain.high >= 0, f"{scores}{domain} {outcome} {advice}")

    def _describe_domain(self) -> tuple[bool, str]:
        """Returns whether the pool counts as another domain, and a sentence to append."""
        if not self.is_held_out:
            return False, ""
        if self.domain_auc is None:
            return self.is_version_1, " The pool's domain was not compared with theirs."
        evidence = f"(a classifier separates the two with AUC {self.domain_auc:.2f})"
        if self.domain_auc < MIN_SHIFT_AUC:
            return False, f" The pool resembles them {evidence}."
        return True, f" The pool is from another domain {evidence}, where they cannot show a gain."
