"""Every kernel and distance, with its pure function and its peers."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from experiments.benchmarks.peers import clouds as on_clouds
from experiments.benchmarks.peers import diagrams as on_diagrams
from experiments.benchmarks.peers import formulas
from experiments.benchmarks.peers.library import Library
from jaxsets import clouds, distances, kernels, persistence, weights
from jaxsets.pairwise import Pairwise


@dataclasses.dataclass
class Subject:
    """One kernel or distance."""

    name: str
    node: Pairwise
    #: The pure function of two sets, where there is one.
    function: Callable[..., Any] | None = None
    libraries: Sequence[Library] = ()
    formula: formulas.Formula | None = None
    #: The exponentials for each pair of points, if it is a sum over them.
    exponentials: int = 0
    #: Whether each pair needs a solver or a long loop. Those get a tenth of the sets or points.
    slow: bool = False
    #: The dimensions in which it is timed; the first is the usual one.
    dimensions: Sequence[int] = (2,)
    has_bandwidth: bool = False
    #: Whether the large case has ten times the pairs, where ten times the sets would take long.
    costly: bool = False


def of_clouds(h: float) -> list[Subject]:
    """At the lengthscale ``h``."""
    gaussian = [on_clouds.scikit_learn(h), on_clouds.keops(h)]
    sums = {"exponentials": 1, "has_bandwidth": True}
    ridge = (h / 10) ** 2
    return [
        Subject(
            "mean map",
            kernels.MeanMap(h),
            partial(clouds.mean_map, lengthscale=h),
            gaussian,
            formulas.mean_map(h),
            dimensions=(2, 1, 3, 16, 128),
            **sums,
        ),
        Subject(
            "MMD",
            distances.MMD(h),
            partial(clouds.mmd, lengthscale=h),
            list(map(on_clouds.induced, gaussian)),
            formulas.induced(formulas.mean_map(h)),
            dimensions=(2, 16),
            **sums,
        ),
        Subject(
            "1-D Wasserstein",
            distances.SlicedWasserstein(1),
            clouds.wasserstein_1d,
            [on_clouds.pot_line()],
            formulas.sliced(1),
            dimensions=(1,),
        ),
        Subject(
            "sliced Wasserstein",
            distances.SlicedWasserstein(),
            clouds.sliced_wasserstein,
            [on_clouds.pot_sliced()],
            formulas.sliced(),
            dimensions=(2, 3, 128),
            costly=True,
        ),
        Subject(
            "Gaussian Wasserstein",
            distances.GaussianWasserstein(),
            clouds.gaussian_wasserstein,
            [on_clouds.pot_bures(tolerance=None)],
            formulas.gaussians(bures=False),
            dimensions=(2, 16),
        ),
        Subject(
            "Bures",
            distances.BuresWasserstein(),
            clouds.bures_wasserstein,
            [on_clouds.pot_bures()],
            formulas.gaussians(bures=True),
            dimensions=(2, 3, 16),
        ),
        Subject(
            "probability product",
            kernels.ProbabilityProduct(ridge=ridge),
            partial(clouds.probability_product, ridge=ridge),
            formula=formulas.bhattacharyya(ridge),
            dimensions=(2, 16),
        ),
        Subject(
            "relevant features", kernels.RelevantFeatures(5), None, [on_clouds.scipy_relevant(5)]
        ),
        Subject(
            "exact Wasserstein",
            distances.Wasserstein(),
            clouds.wasserstein,
            [on_clouds.pot_exact()],
            slow=True,
            dimensions=(2, 128),
        ),
        Subject(
            "optimal assignment",
            kernels.OptimalAssignment(h),
            partial(clouds.optimal_assignment, lengthscale=h),
            [on_clouds.scipy_assignment(h)],
            slow=True,
        ),
    ]


def of_diagrams(h: float, end: float) -> list[Subject]:
    """At the bandwidth ``h``, for bars between 0 and ``end``."""
    sigma, grid = h**2 / 4, (100, 5, 0.0, end)
    return [
        Subject(
            "scale space",
            kernels.ScaleSpace(sigma),
            partial(persistence.scale_space, sigma=sigma),
            [on_diagrams.gudhi_scale_space(sigma), on_diagrams.numba_scale_space(sigma)],
            formulas.scale_space(sigma),
            exponentials=2,
            has_bandwidth=True,
        ),
        Subject(
            "weighted Gaussian",
            kernels.WeightedGaussian(h, weights.Arctan(1, 1)),
            partial(persistence.weighted_gaussian, bandwidth=h),
            [on_diagrams.gudhi_weighted_gaussian(h)],
            formulas.weighted_gaussian(h),
            exponentials=1,
            has_bandwidth=True,
        ),
        Subject(
            "Fisher",
            kernels.Fisher(h, 1),
            None,
            [on_diagrams.gudhi_fisher(h)],
            formulas.fisher(h),
            exponentials=2,
            costly=True,
        ),
        Subject(
            "diagram sliced",
            distances.DiagramSlicedWasserstein(),
            persistence.sliced_wasserstein,
            [on_diagrams.gudhi_sliced()],
            formulas.diagram_sliced(),
            costly=True,
        ),
        Subject(
            "sampled landscapes",
            kernels.Landscape(*grid),
            None,
            [on_diagrams.gudhi_sampled_landscapes(*grid)],
        ),
        Subject(
            "exact landscapes",
            distances.LandscapeDistance(),
            persistence.landscape_distance,
            [on_diagrams.persim_landscapes()],
            slow=True,
            costly=True,
        ),
        Subject(
            "diagram Wasserstein",
            distances.DiagramWasserstein(),
            persistence.wasserstein,
            [on_diagrams.gudhi_wasserstein(1), on_diagrams.hera_wasserstein(1)],
            slow=True,
        ),
        Subject(
            "bottleneck",
            distances.Bottleneck(),
            persistence.bottleneck,
            on_diagrams.gudhi_bottleneck()[1:],
            slow=True,
        ),
    ]


def of_few_rows(h: float) -> list[Subject]:
    """Those that share their engine with one above, or have no peer: timed on usual input only."""
    sigma = h**2 / 4
    return [
        Subject(
            "Matern mean map",
            kernels.MeanMap(h, "matern52"),
            partial(clouds.mean_map, lengthscale=h, base="matern52"),
            [on_clouds.scikit_learn(h, "matern52"), on_clouds.keops(h, "matern52")],
            formulas.mean_map(h, "matern52"),
            exponentials=1,
        ),
        Subject(
            "scale-space distance",
            distances.Induced(kernels.ScaleSpace(sigma)),
            partial(persistence.scale_space_distance, sigma=sigma),
            [on_clouds.induced(on_diagrams.numba_scale_space(sigma))],
            formulas.induced(formulas.scale_space(sigma)),
        ),
        Subject(
            "landscape product",
            kernels.Landscape(),
            persistence.landscape_product,
            [on_diagrams.persim_landscapes()],
            slow=True,
        ),
        Subject(
            "entropic Wasserstein",
            distances.EntropicDiagramWasserstein(),
            persistence.entropic_wasserstein,
            [on_diagrams.pot_sinkhorn(0.02, 200)],
            slow=True,
        ),
        Subject("pair spectrum", kernels.PairSpectrum()),
        Subject("neighbourhood", kernels.Neighbourhood()),
    ]
