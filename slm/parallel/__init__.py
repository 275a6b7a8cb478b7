"""Runs a job's pieces: in this process, on a Dask cluster, or in shares that are merged later."""
