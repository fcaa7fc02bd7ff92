"""One model for each station, trained on Dask.

Only the calling machine touches files: `histories` reads the data and `registry` keeps the bundles.
`dispatch` sends each station to a worker, where `worker` trains a model and compares it with the
baseline.
"""
