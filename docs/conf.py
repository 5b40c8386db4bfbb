"""Sphinx settings. Build with: make docs."""

import fairkit

project = "fairkit"
release = fairkit.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = "fairkit"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"

# The reference follows each package's __all__, so that no public name can be left out.
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # keeps the last underscore of fitted attributes
napoleon_use_rtype = False

# A reference to one of fairkit's own names must resolve; types in docstrings are free text.
nitpicky = True
nitpick_ignore_regex = [("py:.*", r"(?!fairkit\.).*")]
