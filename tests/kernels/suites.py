"""Which tests run in which guest."""


def pytest_command(guest, short, report):
    paths = ["tests/kernels/guest", *([] if short or not guest.landlock else ["tests/e2e"])]
    return ["pytest", "-q", f"--junitxml={report}", *paths]
