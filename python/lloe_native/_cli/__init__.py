"""What the `lloe` commands do."""
