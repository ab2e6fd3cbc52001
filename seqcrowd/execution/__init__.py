"""Map over shards and sum: compiled kernels, threads and Dask."""
