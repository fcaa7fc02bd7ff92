"""The dashboard, its JSON API and metrics, and the one-file report.

`process` starts the server beside the service. There, each request passes `guard` and reaches
`pages`, `json_api`, `metrics` or `actions`, which alone changes anything. `report` fills the same
templates for a period. The browser draws the charts, from `records`.
"""
