"""References, noise models and objectives."""
