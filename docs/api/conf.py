"""The API reference, which `make docs` builds from the docstrings."""

import plentropy

project = "plentropy"
release = plentropy.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]

default_role = "literal"  # `name` in a docstring is code, as in the manual
smartquotes = False
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_typehints = "none"  # the docstrings say what is taken, in fewer words
napoleon_use_param = napoleon_use_rtype = False
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"plentropy {release}"
html_show_copyright = False
html_copy_source = False


def setup(app):
    app.connect("autodoc-skip-member", _skip_requests)


def _skip_requests(app, kind, name, member, is_skipped, options):
    """scikit-learn adds `set_fit_request` and its kin to each estimator, and documents them."""
    return True if name.startswith("set_") and name.endswith("_request") else None
