import dataclasses

import jax
import numpy as np
import pytest

from benchmarks.pod import absent_mesh
from s4jax import config as configs
from s4jax import runtime
from s4jax.data.batches import Batches
from s4jax.data.second_view import SecondView
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model
from s4jax.training.methods import create_objective
from s4jax.training.objective import Term
from s4jax.training.optimizer import Plan, learning_rate
from s4jax.training.step import initial_state, make_step
from s4jax.training.supervised import Supervised
from tests import toy


def compile_step(config, objective, weights, batch, devices):
    mesh = runtime.mesh(jax.devices()[:devices])
    state = runtime.replicate(initial_state(weights, Detector(config.model, 3), config.train), mesh)
    batch = runtime.split(batch, mesh)
    step = make_step(Detector(config.model, 3), objective, config.train, mesh)
    return step.lower(state, batch).compile(), state, batch


def test_eight_devices_make_the_same_update_as_one_and_gather_nothing(tiny):
    settings = {"train.optimizer": "sgd", "train.learning_rate": 1, "train.frozen_stages": 2}
    config = configs.load(
        "demo", tiny | settings | {"train.batch_size": 16, "train.accumulation": 2}
    )
    weights = initial.complete({}, Detector(config.model, 3), seed=0)
    batch = Batches([toy.shapes("a", 16)], config)(0)
    results = []
    for devices in (1, 8):
        step, *arguments = compile_step(config, Supervised(config.loss), weights, batch, devices)
        results.append(jax.device_get(step(*arguments)))
    assert "all-reduce" in step.as_text()
    assert "all-gather" not in step.as_text()

    (one, one_metrics), (eight, eight_metrics) = results
    assert one_metrics["mask"] > 0
    for name, value in one_metrics.items():
        np.testing.assert_allclose(eight_metrics[name], value, rtol=1e-4)
    for path, before in weights.items():
        update = one.weights[path] - before
        assert path not in one.frozen or not update.any()
        limit = 1e-3 * np.abs(update).max() + 1e-7
        np.testing.assert_allclose(eight.weights[path] - before, update, atol=limit, err_msg=path)
    assert (
        one.weights["backbone/layer2.0/conv1/kernel"] != weights["backbone/layer2.0/conv1/kernel"]
    ).any()


@dataclasses.dataclass(frozen=True)
class TowardsSizes:
    """Pulls one weight towards the second views' heights, and reports the teacher's copy of it."""

    ramps_ema: bool = True
    second_view = SecondView()

    def __call__(self, student, teacher, batch, keys, progress):
        weight, heights = student.variables["params"]["w"], batch.second_view.sizes[:, 0]
        terms = {"error": Term(((weight - heights) ** 2).sum() / 2, len(heights))}
        return terms | ({"teacher": Term(teacher.variables["params"]["w"], 1)} if teacher else {})


def run_simple(tiny, settings, steps=1, spoil=False, teaches=False):
    plain = {"train.optimizer": "sgd", "train.learning_rate": 0.1, "train.warmup": 0}
    plain |= {"train.reference_batch_size": 8, "train.clip_norm": 1e9, "train.steps": 1000}
    config = configs.load("demo", tiny | plain | settings)
    batch = Batches([toy.shapes("a", 8)], config, SecondView())(0)
    batch.second_view.sizes[:, 0] = np.nan if spoil else np.arange(8)
    step, state, batch = compile_step(
        config, TowardsSizes(not teaches), {"w": np.float32(0)}, batch, 2
    )
    for _ in range(steps):
        state, metrics = step(state, batch)
    return state, metrics


@pytest.mark.parametrize("accumulation", [1, 2, 4])
def test_the_update_follows_the_mean_over_the_whole_batch(tiny, accumulation):
    state, _ = run_simple(tiny, {"train.accumulation": accumulation})
    assert state.trained["w"] == pytest.approx(0.1 * 3.5)


def test_the_gradient_is_clipped(tiny):
    state, metrics = run_simple(tiny, {"train.clip_norm": 2})
    assert (state.trained["w"], metrics["gradient_norm"]) == pytest.approx((0.1 * 2, 3.5))


def test_a_step_that_is_not_finite_changes_only_the_count(tiny):
    state, _ = run_simple(tiny, {}, spoil=True)
    assert state.step == 1
    assert not any(x.any() for x in jax.tree.leaves((state.trained, state.optimizer)))


def test_the_teacher_is_the_moving_average(tiny):
    settings = {"train.average": 0.002}  # Two steps.
    (before, _), (after, metrics) = (run_simple(tiny, settings, steps) for steps in (11, 12))
    assert metrics["teacher"] == pytest.approx(before.average["w"])
    assert after.weights["w"] == pytest.approx((before.average["w"] + after.trained["w"]) / 2)


def test_a_teaching_average_has_its_whole_span_from_the_first_step(tiny):
    state, _ = run_simple(tiny, {"train.average": 0.1}, teaches=True)
    assert state.average["w"] == pytest.approx(state.trained["w"] / 100)


def test_schedules_warm_up_and_decay():
    train = configs.TrainConfig(steps=900, warmup=0.01, learning_rate=1, schedule="steps")
    rates = [learning_rate(train, Plan.of(train), step) for step in (0, 8, 599, 600, 800)]
    assert rates == pytest.approx([1 / 9, 1, 1, 0.1, 0.01])
    cosine = dataclasses.replace(train, schedule="cosine")
    rates = [learning_rate(cosine, Plan.of(cosine), step) for step in (450, 900)]
    assert rates == pytest.approx([0.5, 0], abs=1e-6)


def test_stages_of_another_length_rate_and_seed_are_the_same_program(tiny):
    def program(changes):
        config = configs.load("demo", tiny | {"train.average": 0.1} | changes)
        batch = Batches([toy.shapes("a", 8)], config, SecondView())(0)
        step = make_step(
            Detector(config.model, 3), TowardsSizes(), config.train, runtime.training_mesh(8)
        )
        return step.lower(
            initial_state({"w": np.float32(0)}, Detector(config.model, 3), config.train), batch
        ).as_text()

    other = {"train.steps": 77, "train.learning_rate": 0.123, "train.seed": 5}
    assert program({}) == program(other)


def test_csd_lowers_for_accelerators_too(tiny):
    config = configs.load("demo", tiny | {"train.objective": "csd"})
    data = toy.shapes("a", 8)
    teacher = Model(Card(config.model, data.classes, data.category_ids, "coco"), {})
    objective = create_objective(config, teacher, [data, data])
    detector = Detector(config.model, 3, jax.numpy.bfloat16)
    state = jax.eval_shape(
        lambda w: initial_state(w, detector, config.train), initial.weight_shapes(detector)
    )
    step = make_step(detector, objective, config.train, absent_mesh(8))
    batch = Batches([data, data], config, objective.second_view)(0)
    exported = jax.export.export(step, platforms=["tpu", "cuda"])(state, batch)
    assert exported.nr_devices == 8
    assert "xbf16>" in exported.mlir_module()
    assert jax.numpy.bfloat16 not in [x.dtype for x in exported.out_avals]
