"""Objects from a role wait here until its commits have passed."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from .plumbing import PACKING, Done, Git, GitError, TreeChange
from .repository import Repository

_LOOSE_BELOW = 100  # objects; as git's own transfer.unpackLimit


class Quarantine(Git):
    """The repository as it would be with these objects."""

    def __init__(self, repository: Repository, scratch: str):
        self._repository = repository
        self._objects = f"{repository.checkout.common}/objects"
        self._folder = f"{scratch}/objects"
        # No question here is about the index, but git would read it for each.
        self._env = {"GIT_OBJECT_DIRECTORY": self._folder, "GIT_INDEX_FILE": f"{scratch}/none"}
        self._changes: dict[tuple[str | None, str | None], list[TreeChange]] = {}
        os.makedirs(f"{self._folder}/info")
        os.mkdir(f"{self._folder}/pack")
        with open(f"{self._folder}/info/alternates", "wb") as file:
            file.write(os.fsencode(os.path.relpath(self._objects, self._folder)))

    def call(
        self, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Done:
        return self._repository.call(*arguments, input=input, env={**self._env, **(env or {})})

    def changes(self, old: str | None, new: str | None) -> list[TreeChange]:
        if (old, new) not in self._changes:
            self._changes[old, new] = super().changes(old, new)
        return self._changes[old, new]

    def receive(self, pack: BinaryIO) -> None:
        """Git hashes each object itself, and refuses malformed ones such as a tree with `.git`."""
        count = int.from_bytes(os.pread(pack.fileno(), 4, 8), "big")
        command = ("unpack-objects", "-q") if count < _LOOSE_BELOW else ("index-pack", "--stdin")
        pack.seek(0)
        done = self._repository.call(*command, "--strict", input=pack, env=self._env)
        if done.status:
            raise GitError(os.fsdecode(done.complaint).strip())

    @contextmanager
    def checking_whole(self, new: Iterable[str], known: Iterable[str]) -> Iterator[None]:
        """Raises at the end if an object is missing. This check runs beside the others.

        It makes a pack and throws it away. `rev-list --objects` would read every tree of the known
        commits, and this reads only the folders that have changed."""
        names = "".join([*(f"{id}\n" for id in new), *(f"^{id}\n" for id in known)])
        argv = [self._repository.program, *PACKING, "--no-use-bitmap-index", "--compression=0"]
        with open(f"{self._folder}/info/tips", "w+b") as file:
            file.write(names.encode())
            file.seek(0)
            process = self._repository.start(argv, file, self._env, subprocess.DEVNULL)
        try:
            yield
        finally:
            complaint = process.communicate()[1]
        if process.returncode:
            raise GitError(os.fsdecode(complaint).strip())

    def release(self) -> None:
        """Move the objects into the repository. None that is there is replaced."""
        for name in set(os.listdir(self._folder)) - {"info"}:
            source, target = f"{self._folder}/{name}", f"{self._objects}/{name}"
            if not os.path.isdir(target):
                os.makedirs(target, exist_ok=True)
                shutil.copymode(source, target)  # core.sharedRepository
            # A pack counts from the moment at which its index is there.
            for file in sorted(os.listdir(source), key=lambda file: file.endswith(".idx")):
                if not os.path.lexists(f"{target}/{file}"):
                    os.rename(f"{source}/{file}", f"{target}/{file}")
        shutil.rmtree(self._folder)


def large_file_path(store: str, id: str) -> str:
    return f"{store}/objects/{id[:2]}/{id[2:4]}/{id}"


def receive_large_file(store: str, content: BinaryIO) -> None:
    """Git LFS names a file by its SHA-256. That is computed here, from our own copy."""
    os.makedirs(f"{store}/tmp", exist_ok=True)
    content.seek(0)
    with open(f"{store}/tmp/seisin-{os.urandom(8).hex()}", "x+b") as copy:
        shutil.copyfileobj(content, copy)
        copy.seek(0)
        path = large_file_path(store, hashlib.file_digest(copy, "sha256").hexdigest())
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.replace(copy.name, path)
