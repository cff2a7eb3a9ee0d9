"""The build tools that `init` knows, and their files."""

from enum import StrEnum

GRADLE_SETTINGS = ("settings.gradle.kts", "settings.gradle")


class Tool(StrEnum):
    NPM = "npm"
    PNPM = "pnpm"
    YARN = "yarn"
    BUN = "bun"
    UV = "uv"
    POETRY = "poetry"
    PIP = "pip"
    CARGO = "cargo"
    GO = "go"
    MAVEN = "maven"
    GRADLE = "gradle"


NODE_TOOLS = (Tool.PNPM, Tool.BUN, Tool.YARN, Tool.NPM)
PYTHON_TOOLS = (Tool.UV, Tool.POETRY, Tool.PIP)

# The first is the one that the tool makes where it finds none.
LOCK_FILES = {
    Tool.NPM: ("package-lock.json", "npm-shrinkwrap.json"),
    Tool.PNPM: ("pnpm-lock.yaml",),
    Tool.YARN: ("yarn.lock",),
    Tool.BUN: ("bun.lock", "bun.lockb"),
    Tool.UV: ("uv.lock",),
    Tool.POETRY: ("poetry.lock",),
    Tool.CARGO: ("Cargo.lock",),
    Tool.GO: ("go.work.sum",),
}
# Each group of manifests, with the tool that is assumed where nothing names another.
MANIFESTS_OF = {
    Tool.NPM: ("package.json",),
    Tool.PIP: ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini"),
    Tool.CARGO: ("Cargo.toml",),
    Tool.GO: ("go.mod", "go.work"),
    Tool.MAVEN: ("pom.xml",),
    Tool.GRADLE: ("build.gradle.kts", "build.gradle", *GRADLE_SETTINGS),
}
MANIFESTS = (*(name for names in MANIFESTS_OF.values() for name in names), "pnpm-workspace.yaml")
