import jax
import jax.numpy as jnp
import numpy as np

from s4jax.models.heads import RpnHead
from s4jax.ops.pyramid import Pyramid


def test_the_rpn_at_chosen_anchors_has_the_dense_heads_values_and_gradients():
    rng, head = np.random.default_rng(0), RpnHead(channels=4, ratios=3)
    shapes = [(8, 12), (4, 6), (2, 3), (1, 2), (1, 1)]
    pyramid = Pyramid.of([rng.normal(size=(2, *shape, 4)).astype(np.float32) for shape in shapes])
    layout = jax.eval_shape(head.init, jax.random.key(0), pyramid.levels()[0])
    variables = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), layout)
    # Every anchor, so every edge and corner of every level.
    anchors = np.stack([rng.permutation(3 * pyramid.cells.shape[1]) for _ in range(2)])

    def sparse(variables, pyramid):
        return head.apply(variables, pyramid, anchors, method="at")

    def dense(variables, pyramid):
        levels = [head.apply(variables, level) for level in pyramid.levels()]
        outputs = (jnp.concatenate(each, axis=1) for each in zip(*levels, strict=True))
        return tuple(x[np.arange(2)[:, None], anchors] for x in outputs)

    def with_gradients(form):
        def run(*arguments):
            outputs, backward = jax.vjp(form, *arguments)
            return outputs, backward(jax.tree.map(jnp.sin, outputs))

        return jax.tree.leaves(jax.jit(run)(variables, pyramid))

    for a, b in zip(with_gradients(sparse), with_gradients(dense), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4 * np.abs(b).max())
