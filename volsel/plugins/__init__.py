"""The built-in benchmarks. They are found through entry points, as an outside package's would be."""
