"""Move a cloud of points by gradient until its Rips diagram has two given loops.

GUDHI says which edge gives each birth and each death. The edges' lengths and the Wasserstein
distance to the target are computed in JAX, so the gradient reaches the points.
"""

import gudhi
import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsets as js
from experiments.talks import report

TARGET = np.array([[0.1, 0.45], [0.1, 0.3]])
POINTS, STEPS = 60, 300
# A fixed number of rows lets one compiled step serve every diagram.
MAX_BARS = 64


def critical_edges(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each loop the ends of its two edges, as ``[MAX_BARS, 2, 2]``; and the rows in use."""
    complex_ = gudhi.RipsComplex(points=points).create_simplex_tree(max_dimension=2)
    complex_.compute_persistence(homology_coeff_field=2)
    found = complex_.flag_persistence_generators()[1]
    ends = np.reshape(found[0] if found else [], (-1, 2, 2)).astype(int)
    return np.resize(ends, (MAX_BARS, 2, 2)), np.arange(MAX_BARS) < len(ends)


def diagram(points: jax.Array, ends: np.ndarray, used: np.ndarray) -> js.PointSet:
    lengths = jnp.linalg.norm(points[ends[..., 0]] - points[ends[..., 1]], axis=-1)
    # Rounding must not put a death before its birth.
    return js.PointSet(lengths.sort(1), used)


@jax.jit
@jax.value_and_grad
def loss(points: jax.Array, ends: np.ndarray, used: np.ndarray) -> jax.Array:
    return js.persistence.wasserstein(diagram(points, ends, used), TARGET, p=2, ground=2)


def main(arguments: list[str] | None = None) -> report.Table:
    options = report.parser(__doc__, small=True).parse_args(arguments)
    steps = 60 if options.small else STEPS
    start = points = jnp.asarray(np.random.default_rng(0).random((POINTS, 2)))
    optimizer = optax.adam(optax.cosine_decay_schedule(0.01, steps))
    state, update, losses = optimizer.init(points), jax.jit(optimizer.update), []
    for _ in range(steps + 1):
        value, gradient = loss(points, *critical_edges(np.asarray(points)))
        change, state = update(gradient, state)
        points = optax.apply_updates(points, change)
        losses.append(float(value))
    table = [{"Step": i, "W2 to the target": losses[i]} for i in range(0, steps + 1, steps // 3)]

    figure, [axes] = report.panels(1, 4, size=3.2)
    clouds = {"before": np.asarray(start), "after": np.asarray(points)}
    for (name, cloud), ax in zip(clouds.items(), axes, strict=False):
        ax.scatter(*cloud.T, s=12)
        ax.set(title=name.capitalize(), aspect="equal")
    bars = {name: diagram(cloud, *critical_edges(cloud)) for name, cloud in clouds.items()}
    js.plot.diagram(bars, ax=axes[2]).set_title("Diagrams, with the target ringed")
    axes[2].scatter(*TARGET.T, s=120, facecolors="none", edgecolors="k", clip_on=False)
    axes[3].semilogy(losses)
    axes[3].set(xlabel="step", ylabel="W2 to the target")
    report.publish(options.output, "diagram_loss", figure, table, digits=".2g")
    return table


if __name__ == "__main__":
    main()
