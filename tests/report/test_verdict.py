import pytest

from s4jax.report.findings import Round, Run, Validation
from s4jax.report.verdict import verdict
from s4jax.structures.difference import Difference


@pytest.mark.parametrize(
    ("scores", "best", "gain", "start", "end"),
    [
        ([0.5, 0.6], 1, (0.02, 0.2, 50), "Deploy the self-trained model:", "too large to be noise"),
        ([0.5, 0.6], 1, (-0.01, 0.2, 50), "Deploy the self", "cannot be told from noise"),
        ([0.5, 0.6], 1, (0.1, 0.1, 2), "Deploy the self", "so few validation images"),
        ([0.5, 0.6], 1, None, "Deploy the self", "has not been tested"),
        ([0.5, 0.4], 0, (-0.2, -0.1, 50), "Deploy the starting", "loss of 10.0 points that is too"),
        ([0.5, 0.5], 0, (0, 0, 50), "Deploy the starting", "no gain"),
        ([0.5, 0.4], 1, (-0.2, 0.1, 50), "Test, and only then", "loss of 10.0 points that cannot"),
        ([0.5, 0.6, 0.7, 0.6], 2, (0.1, 0.3, 50), "Deploy the self", "round 2: it scores 70.0%"),
        ([None, None], 1, None, "Test the self-trained model", "no validation images"),
        ([0.5], 0, None, "Deploy the starting", "no self-trained model"),
    ],
)
def test_the_sentence_names_the_model_and_weighs_its_gain(scores, best, gain, start, end):
    student = gain and Validation(50, 0, {}, 0, 0, 0, [], total_gain=Difference(0, *gain))
    rounds = [Round(number, None, student) for number in range(1, len(scores))]
    sentence = verdict(Run("run", "coco", True, {}, dict(enumerate(scores)), best, None, rounds))
    assert sentence.startswith(start)
    assert end in sentence
