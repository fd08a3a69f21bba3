import jax
import numpy as np
import pytest

from benchmarks import pod
from s4jax.ops.convolution import convolve


@pytest.mark.parametrize("name", pod.STEPS)
@pytest.mark.parametrize(("devices", "platforms"), [(8, ["tpu", "cuda"]), (256, ["tpu"])])
def test_the_paper_size_steps_lower_for_accelerators(name, devices, platforms):
    function, arguments = pod.step(name, devices)
    exported = jax.export.export(function, platforms=platforms)(*arguments)
    text = exported.mlir_module()
    assert exported.nr_devices == devices
    assert "x800x1344x3xbf16>" in text
    assert ("all_reduce" in text, "all_gather" in text) == (name != "inference", False)
    assert jax.numpy.bfloat16 not in [x.dtype for x in exported.out_avals]


@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_and_its_gradients_count_as_three(stride):
    both = jax.value_and_grad(lambda *inputs: convolve(*inputs, stride).sum(), (0, 1))
    jaxpr = jax.make_jaxpr(both)(np.ones((2, 16, 16, 5), "f4"), np.ones((3, 3, 5, 7), "f4"))
    assert pod.count(jaxpr) == (3 * 2 * (2 * (16 // stride) ** 2) * 9 * 5 * 7, 0)
