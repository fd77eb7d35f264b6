"""`fit`: coordinates from collected comparisons."""
