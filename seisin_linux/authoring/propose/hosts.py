"""Propose `network.allow`: the hosts of registries and git remotes.

Only a URL's host and port are kept. Its user, password, path and query may hold a credential.
"""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

from ...policy.rules.network.addresses import address_problem
from ...policy.rules.network.hosts import canonical_host, is_address, is_loopback, join_target
from .proposal import Item
from .registries import VARIABLES, registry_urls
from .repository.documents import Documents, dig, members, strings
from .repository.projects import Project
from .repository.survey import Survey
from .repository.tools import Tool

PRE_COMMIT = ".pre-commit-config.yaml"

_USUAL_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(\[[^\]]+\]|[^/:@]+):(?!//|:)")


class Reach(NamedTuple):
    hosts: tuple[Item, ...]
    local_ports: tuple[Item, ...]  # of mirrors on this machine
    variables: tuple[Item, ...]  # that name a mirror, and must get into a run
    notes: tuple[str, ...]


def learn_hosts(survey: Survey, documents: Documents, projects: Sequence[Project]) -> Reach:
    tools: dict[Tool, list[Project]] = {}
    for project in projects:
        tools.setdefault(project.tool, []).append(project)
    hooks = _hook_repositories(documents)
    if hooks:  # pre-commit installs most hooks with pip
        tools.setdefault(Tool.PIP, [])
    with ThreadPoolExecutor() as pool:  # each question starts a program
        answers = list(pool.map(lambda tool: registry_urls(tool, tools[tool], documents), tools))
    notes = [_unknown(tool) for tool, urls in zip(tools, answers, strict=True) if not urls]
    remotes = [Item(url, f"the git remote {name}") for name, url in survey.remotes]
    hosts: dict[str, Item] = {}
    ports: dict[str, Item] = {}
    for url, why in [*(url for urls in answers for url in urls), *remotes, *hooks]:
        if not (found := _endpoint(url)):
            continue
        host, port, is_usual = found
        if is_loopback(host):
            ports.setdefault(str(port), Item(str(port), why))
        elif is_address(host) and address_problem(host):  # listing it would lift the guard
            notes.append(f"{why} names the address {host}, which was not put in `network`")
        else:
            entry = host if is_usual else join_target(host, port)
            hosts.setdefault(entry, Item(entry, why))
    variables = []
    for name in dict.fromkeys(name for tool in tools for name in VARIABLES.get(tool, ())):
        if re.search(r"://\S*[@?]", value := os.environ.get(name, "")):
            notes.append(f"${name} seems to hold a credential, so it is not in any role's `env`")
        elif value:
            variables.append(Item(name, "names your mirror"))
    return Reach(
        hosts=tuple(hosts.values()),
        local_ports=tuple(ports.values()),
        variables=tuple(variables),
        notes=tuple(dict.fromkeys(notes)),
    )


def _unknown(tool: Tool) -> str:
    first = "run `cargo fetch` once" if tool is Tool.CARGO else "install it"
    return (
        f"could not learn where {tool} downloads from: {first} and propose again,"
        " or grant the host when it is first denied"
    )


def _hook_repositories(documents: Documents) -> list[Item]:
    repositories = members(dig(documents.table(PRE_COMMIT), "repos"))
    urls = strings([dig(repository, "repo") for repository in repositories])
    return [Item(url, PRE_COMMIT) for url in urls if ":" in url]


def _endpoint(url: str) -> tuple[str, int, bool] | None:
    """A URL's host and port, and whether that is the web's usual port, which goes unsaid."""
    if "://" not in url and (found := _SCP_LIKE.match(url)):
        url = f"ssh://{found[1]}"
    try:
        parts = urlsplit(url)
        # A password with a bare `/` or `#` in it would make the user's name pass for the host.
        if "@" not in parts.netloc and re.match(r"[^/]*//[^/:]*:(?!\d+/)[^@]*@", url):
            return None
        usual = _USUAL_PORTS.get(parts.scheme.rpartition("+")[2])
        host, port = canonical_host(parts.hostname or ""), parts.port or usual
    except ValueError:
        return None
    return (host, port, port == usual and port in (80, 443)) if host and port and usual else None
