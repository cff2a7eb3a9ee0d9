"""`run`: load the tracer while we may, give up every privilege, and only then read the policy."""

import os
import resource
from contextlib import ExitStack

from ..base.errors import Refusal
from ..launch.privileges import drop_privileges, sudo_user
from .options import RunOptions
from .tracing import TracerChoice

_DESCRIPTORS = 64


def run(options: RunOptions) -> int:
    """Returns the command's status. It takes this process over: its signals, user and children."""
    for fd in (0, 1, 2):
        if not os.path.lexists(f"/proc/self/fd/{fd}"):  # or one of our own would get that number
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < _DESCRIPTORS:
        cause = f"a run needs to open {_DESCRIPTORS} files at once, and the limit is {limit}"
        raise Refusal(cause, "raise it: ulimit -n 1024")
    choice = TracerChoice(options.tracer, not options.no_broker)
    under_sudo = sudo_user() is not None
    if under_sudo:  # root's powers must not reach more of the user's installation than eBPF needs
        choice.result()
        drop_privileges()

    from ..linux import features
    from ..sandbox import seccomp
    from .invocation import check_options
    from .lifecycle import carry_out
    from .session import Session

    check_options(options)
    kernel = features.detect()
    tracing = choice.result()
    drop_privileges()
    if not options.no_broker and features.is_filtered() and (code := seccomp.listener_error()):
        raise features.no_listener(code)
    with ExitStack() as cleanup:
        return carry_out(Session(options, kernel, cleanup), choice, tracing, under_sudo)
