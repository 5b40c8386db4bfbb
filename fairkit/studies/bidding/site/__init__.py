"""The bidding experiment in a browser. It needs the ``serve`` extra."""

from fairkit.studies.bidding.site._export import export_study
from fairkit.studies.bidding.site._server import create_app, serve

__all__ = ["create_app", "export_study", "serve"]
