"""Files, as plain arrays and dicts."""
