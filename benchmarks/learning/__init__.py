"""The benchmark of learning. `__main__` says how to run it and defines its measures."""
