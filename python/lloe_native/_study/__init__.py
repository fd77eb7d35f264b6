"""The parts of `Study`."""
