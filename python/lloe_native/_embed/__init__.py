"""`embed`: coordinates from an oracle."""
