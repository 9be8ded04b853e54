"""The machinery that the formulas for clouds and diagrams share."""
