"""One run's life: the only place that wires the other parts together."""
