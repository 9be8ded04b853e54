"""Build the manual with ``sphinx-build docs build/html``."""

project = "jaxsets"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
default_role = "py:obj"
myst_heading_anchors = 3

autodoc_default_options = {
    "members": True,
    # scikit-learn adds these to every estimator, with links into its own manual.
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
add_module_names = False
toc_object_entries_show_parents = "hide"

napoleon_numpy_docstring = False
# As fields of their class, attributes do not collide with the members that autodoc finds.
napoleon_use_ivar = True
