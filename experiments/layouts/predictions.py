"""How well a kernel predicts an objective at fresh layouts."""

import jax

import jaxsets as js
from experiments.layouts.objectives import Problem

TEST_LAYOUTS = 500
KERNELS = {
    "for_layouts": js.kernels.for_layouts,
    "RBF of MMD": lambda site: js.kernels.RBF(js.distances.MMD()),
}


def q2(kernel: str, problem: Problem, seed: int) -> float:
    """Q2 after one default fit to the problem's budget of random layouts."""
    site, n, objective, budget = problem
    layouts = site.sample(jax.random.key(seed), budget + TEST_LAYOUTS, n)
    values = jax.vmap(objective)(layouts)
    model = js.gp.fit(KERNELS[kernel](site), layouts[:budget], values[:budget], progress=False)
    return float(js.gp.q2(values[budget:], model.predict(layouts[budget:]).mean))
