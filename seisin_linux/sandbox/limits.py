"""What a plan leaves open, or shuts further than the policy asks, in words for `check`."""

from collections.abc import Iterator, Sequence

from ..linux.features import Features

_BROKER_ALONE = "guarded only by the broker, which a process can race or hide its memory from"


def open_without_broker(features: Features) -> str:
    """The short form, for the banner."""
    return "modes and times" if features.scopes else "modes, times and signals"


def limits_of(
    features: Features, broker: bool, hides: bool, left_out: Sequence[str]
) -> Iterator[str]:
    yield from _with_broker(features, hides) if broker else _alone(features, hides, left_out)
    if not features.device_ioctls:
        yield "ioctls on devices that the user can read are not confined (Landlock ABI 5 does that)"


def nested_names(broker: bool) -> str:
    """For a role with a Landlock rule over a folder in which such names could lie."""
    start = "inside a folder territory, nested names such as .claude are"
    if not broker:
        return f"{start} not protected: only the broker guards them"
    return f"{start} {_BROKER_ALONE}"


def later_matches(broker: bool) -> str:
    start = "a file that matches runtime.hide only after launch"
    if not broker:
        return f"{start} is not hidden: only the broker guards those"
    return f"{start} is {_BROKER_ALONE}"


def _with_broker(features: Features, hides: bool) -> Iterator[str]:
    if hides:
        yield (
            "a program cannot be run from a folder made after launch beside a hidden path, "
            "except from the first few in the repository"
        )
    if not features.truncate:
        yield "openat2(2) answers ENOSYS where the broker cannot open the file itself (below ABI 3)"
    if not features.scopes:
        yield "the broker checks signals, and a pid can be reused between its check and the call"
        yield "F_SETOWN_EX and FIOSETOWN are denied (Landlock ABI 6 scopes them)"
    if not features.restart:
        yield "a signal whose handler lacks SA_RESTART can fail a trapped call with EINTR"
    if features.scopes and not features.restart:
        yield (
            "unless eBPF sees signals, one to an outside process that is newer than the run is "
            "denied without an event"
        )
    if not features.named_sockets:
        yield "Unix datagram sockets work only as pairs (Landlock ABI 9 confines them)"
    if not features.getfd:
        shut = "the network is" if features.named_sockets else "the network and Unix sockets are"
        yield f"{shut} shut, as pidfd_getfd(2) is blocked"


def _alone(features: Features, hides: bool, left_out: Sequence[str]) -> Iterator[str]:
    yield f"{open_without_broker(features)}, owners and extended attributes are not confined"
    yield "the network is shut, and attempts to use it make no events"
    yield "a territory's top folder cannot be removed, and keeps its rights if someone moves it"
    if hides:
        yield "what is made or replaced after launch beside a hidden path cannot be read"
    if left_out:
        yield f"not granted, as only whole folders can be: {', '.join(dict.fromkeys(left_out))}"
    if not features.refer:
        yield "files cannot be renamed or linked between folders (Landlock ABI 2 allows that)"
    if not features.truncate:
        yield "truncate(2), openat2(2) and O_RDONLY|O_TRUNC are denied everywhere (below ABI 3)"
    if not features.named_sockets:
        yield "Unix sockets work only as stream pairs, so hooks stay silent (below Landlock ABI 9)"
