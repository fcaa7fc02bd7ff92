"""Files of readings: our own clean CSV, and what instruments and portals export.

A file's bytes become `pages`, in which `layout` finds each `table`. `preamble` and `legend` read
the lines above its header, and `columns` says what its columns are for. `grid` cuts its rows into
`cells`, which `timestamps`, `measurements` or `long_table`, and `metadata` read. `merge` joins the
tables. Nothing here imports pandas.
"""

from aglnn_edge.inputs.files.reader import ReadResult, read_files, read_frame
from aglnn_edge.inputs.options import ReadOptions

__all__ = ["ReadOptions", "ReadResult", "read_files", "read_frame"]
