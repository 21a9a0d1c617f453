"""Finds where the files that a report names lie in the user's repository."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePosixPath

from cudadiag.cuda.frames import is_library_file

_MAX_FOLDERS = 5000
_CHECKOUT_VARIABLES = ("GITHUB_WORKSPACE", "CI_PROJECT_DIR")


def find_repository(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if os.path.exists(folder / ".git"):
            return folder
    # A CI job may have fetched an archive, which has no .git.
    checkouts = (Path(os.path.realpath(f)) for f in map(os.getenv, _CHECKOUT_VARIABLES) if f)
    return next((folder for folder in checkouts if start.is_relative_to(folder)), None)


def _files_named(names: set[str], repository: Path) -> dict[str, list[PurePosixPath]]:
    found = defaultdict(list)
    for folder, subfolders, files in islice(os.walk(repository), _MAX_FOLDERS):
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and name != "site-packages"
        )
        for name in names.intersection(files):
            found[name].append(PurePosixPath(folder, name).relative_to(repository))
    return found


def _same_file(file: PurePosixPath, candidates: list[PurePosixPath]) -> str | None:
    """The candidate that ends the path, or else the only one that the path ends."""
    tails = [c for c in candidates if file.parts[-len(c.parts) :] == c.parts]
    longer = [c for c in candidates if c.parts[-len(file.parts) :] == file.parts]
    if tails:
        return str(max(tails, key=lambda tail: len(tail.parts)))
    return str(longer[0]) if len(longer) == 1 else None


def repository_paths(files: Iterable[str], root: str, here: Path) -> dict[str, str]:
    """Each file's path from the top of the repository around `here`, where it can be told.

    `root` is where the program ran. A log may give a bare name, or a path in another checkout.
    """
    repository = find_repository(here)
    if repository is None:
        return {}
    paths, lost = {}, {}
    for file in {file for file in files if "\0" not in file}:
        path = Path(os.path.realpath(Path(root, file)))
        if not os.path.exists(path):
            lost[file] = PurePosixPath(os.path.normpath(file))
        elif path.is_relative_to(repository):
            paths[file] = path.relative_to(repository).as_posix()
    lost = {file: path for file, path in lost.items() if not is_library_file(file)}
    candidates = _files_named({path.name for path in lost.values()}, repository) if lost else {}
    guesses = {file: _same_file(path, candidates.get(path.name, [])) for file, path in lost.items()}
    return paths | {file: guess for file, guess in guesses.items() if guess}
