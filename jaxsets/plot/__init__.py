"""Pictures. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from jaxsets.plot.layouts import layout

__all__ = ["layout"]
