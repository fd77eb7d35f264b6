"""Everything that stands between a call and its oracle."""
