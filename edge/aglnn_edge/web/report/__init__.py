"""The dashboard's views of a file, or of a period in a board's store, as one standalone page."""

from aglnn_edge.web.report.contents import Report
from aglnn_edge.web.report.page import render_report
from aglnn_edge.web.report.sources import report_files, report_store

__all__ = ["Report", "render_report", "report_files", "report_store"]
