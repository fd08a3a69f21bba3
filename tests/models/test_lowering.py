"""Each backbone family, with masks, under each objective, for accelerators that are absent."""

import jax
import pytest

from benchmarks import pod
from s4jax import config as configs


@pytest.mark.parametrize(
    ("backbone", "objective"),
    [("dinov2_small_reg", "online"), ("dinov2_small", "s4od"), ("convnext_tiny", "csd")],
)
def test_the_train_step_lowers_for_tpu_and_gpu(tiny, backbone, objective):
    overrides = {"model.backbone": backbone, "model.attention_window": 48, "train.batch_size": 2}
    overrides |= {"train.objective": objective, "train.average": 0.1, "train.frozen_stages": 4}
    overrides |= {"train.drop_path": 0.1, "train.remat": True, "online.weight_background": True}
    overrides["augment.mixup"] = 0.5 if objective == "online" else 0
    config = configs.load("demo", tiny | overrides)
    step, args = pod.create_step(config, pod.absent_mesh(8), is_training=True)
    exported = jax.export.export(step, platforms=["tpu", "cuda"])(*args)
    assert exported.nr_devices == 8
    assert "xbf16>" in exported.mlir_module()
    assert "all_gather" not in exported.mlir_module()
    assert jax.numpy.bfloat16 not in [x.dtype for x in exported.out_avals]
