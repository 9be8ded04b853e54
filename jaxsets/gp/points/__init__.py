"""A model of each point's value in a layout."""
