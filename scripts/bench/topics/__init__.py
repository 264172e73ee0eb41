"""One module a topic. Each has `run(bench: Bench) -> None`, and is found by its file name."""
