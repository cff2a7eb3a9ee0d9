"""Thin calls into the kernel: system calls that Python lacks, Landlock, /proc and netlink.

Names are spelt as in C, so the man pages apply. `features` finds out by trying what this kernel
can do; every difference between kernels lives there.
"""
