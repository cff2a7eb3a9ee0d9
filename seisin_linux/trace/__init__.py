"""Sees denials from inside the kernel, with eBPF.

`choice` picks a way to load `bpf/trace.bpf.c`: through libbpf, through BCC, or by asking the
privileged `service`. The program writes a record for each denied call into a ring buffer, and
`reader` and `decode` turn those into denials. A tracer only watches; it never allows or denies.
"""
