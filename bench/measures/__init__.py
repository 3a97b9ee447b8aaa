"""The measures of `bench/run`. The docstring of each gives its method."""
