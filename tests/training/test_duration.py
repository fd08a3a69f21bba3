import logging

from s4jax import config as configs
from s4jax.training import duration


def test_job_duration_is_the_pixel_count_of_each_stage_over_the_throughput(monkeypatch, caplog):
    images_per_minute, compile_minutes = 128, 1
    pixels_per_second = images_per_minute * 128 * 128 / 60
    monkeypatch.setattr(duration, "_measure_pixels_per_second", lambda _: pixels_per_second)
    monkeypatch.setattr(duration, "_get_typical_canvas", lambda _: (128, 128))
    config = configs.load("demo", {"train.images": 2400, "student.length": 0.5})
    # With nothing frozen, a training image costs three forward passes.
    teacher, mining, student = (
        compile_minutes + -(-image_count // images_per_minute) for image_count in (7200, 1000, 3600)
    )

    with caplog.at_level(logging.INFO, "s4jax"):
        duration.log_self_training_duration(config, None, 3, val_size=0, pool_size=1000)

    assert f"(teacher {teacher}, mining {mining}, student {student})" in caplog.text
