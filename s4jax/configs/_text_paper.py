"""What the text paper's experiments share (its section IV-B). None has been trained yet."""

from ml_collections import ConfigDict

from s4jax.config import defaults
from s4jax.geometry.canvas import canvas_for


def recipe(variant: str, images: int, sides: tuple[int, int]) -> ConfigDict:
    """`images` is the teacher's epochs times its data set's size. The variant `aug` adds the
    paper's augmentation, and with it a schedule four times as long."""
    if variant not in ("", "aug"):
        raise ValueError(f"the one variant is 'aug', not {variant!r}")
    config = defaults()
    config.update(metric="icdar15", held_out=0.0)
    config.model.update(masks=True, anchor_ratios=(0.2, 0.5, 1, 2, 5))
    config.model.short_side, config.model.long_side = sides
    config.augment.update(canvas=canvas_for(*sides, *sides), scale=(1, 1), flip=0)
    config.train.update(
        images=images, batch_size=4, reference_batch_size=4, learning_rate=0.005, drops=(2 / 3,)
    )
    config.train.schedule = "steps"
    config.mining.update(miner="gen_loop", positive_score=0.5, balance=True)
    config.student.update(start="imagenet", length=2)
    if variant:
        # Mirrored half the time, turns of 0 to 90 degrees become turns either way.
        config.augment.update(
            canvas=(800, 800), scale=(0.5, 1.25), rotation=90, flip=0.5, focus=0.9
        )
        config.train.images *= 4
    return config
