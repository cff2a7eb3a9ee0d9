"""Find and read `seisin.toml`."""

from .model import Policy


def find_policy(given: str | None = None) -> str:
    raise NotImplementedError


def load_policy(path: str) -> Policy:
    raise NotImplementedError
