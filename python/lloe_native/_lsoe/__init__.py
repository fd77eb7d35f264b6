"""L-SOE: a reference from landmark rankings."""
