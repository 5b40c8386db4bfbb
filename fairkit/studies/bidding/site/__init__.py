"""The participant site: the bidding experiment in a browser, and the export of its answers.

Serving needs the ``serve`` extra. Exporting does not.
"""

from fairkit.studies._site.export import StudyExport
from fairkit.studies.bidding.site._export import export_study
from fairkit.studies.bidding.site._server import create_app, serve

__all__ = ["StudyExport", "create_app", "export_study", "serve"]
