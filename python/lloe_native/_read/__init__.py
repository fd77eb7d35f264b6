"""From tables and journals to `Comparisons`."""
