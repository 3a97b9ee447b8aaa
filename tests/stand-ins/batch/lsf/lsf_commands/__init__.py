"""LSF's commands, as far as the adapter and its tests use them."""
