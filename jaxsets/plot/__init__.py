"""Pictures, which need ``jaxsets[plot]``. Each function draws on axes and returns them."""

from jaxsets.plot.diagrams import diagram, heat, landscape, matching
from jaxsets.plot.explanations import explanation
from jaxsets.plot.layouts import layout
from jaxsets.plot.matrices import gram
from jaxsets.plot.models import predictions, surrogate
from jaxsets.plot.studies import best_so_far, pareto

__all__ = [
    "best_so_far",
    "diagram",
    "explanation",
    "gram",
    "heat",
    "landscape",
    "layout",
    "matching",
    "pareto",
    "predictions",
    "surrogate",
]
