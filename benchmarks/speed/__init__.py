"""The timed jobs. Each module has `JOBS` by name, and the `TABLE` of docs/speed.md for them."""
