"""eBPF tracing for users without root: the service, its client and its unit."""
