"""Which code a launch runs: versions, git commits and checksums. No user module is imported."""

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TypeAlias

Launch: TypeAlias = dict[str, Any]

_GLAMOR = Path(__file__).resolve().parents[1]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PLUGIN = re.compile(r"(?:[^=:]+=)?([^\W\d][\w.]*):[^\W\d]\S*")  # module:Name, or LABEL=module:Name
_ALWAYS = ("torch", "numpy", "gymnasium")
_BY_ENV_KIND = {"atari": ("ale_py",), "control": ("dm_control", "mujoco")}
_IF_IMPORTED = ("ale_py", "dm_control", "mujoco", "pybullet", "Box2D", "stable_baselines3")
_GIT_SECONDS = 5


def describe_launch(config: Mapping[str, Any]) -> Launch:
    """The record of a launch that starts now with the settings `config`."""
    files = _user_files(config)
    repositories: dict[Path | None, dict[str, Path]] = {}
    for name, file in files.items():
        repositories.setdefault(_repository(file), {})[name] = file
    git = {name: x for root, own in repositories.items() for name, x in _git(root, own).items()}
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "glamor": {"version": _version("glamor"), "checksum": source_checksum(), **_glamor_git()},
        "python": platform.python_version(),
        "packages": {name: x for name in _packages(config, files) if (x := _version(name))},
        "code": {
            name: {"file": str(file), "checksum": _checksum([file]), **git.get(name, {})}
            for name, file in files.items()
        },
    }


def changes_since(launch: Launch, config: Mapping[str, Any]) -> list[str]:
    """How the code that `launch` recorded differs now, as phrases such as "torch 2.1 -> 2.2"."""
    was = {"glamor": launch["glamor"]["version"], "Python": launch["python"], **launch["packages"]}
    now = {name: _version(name) for name in was} | {"Python": platform.python_version()}
    changes = [f"{x} {was[x]} -> {now[x]}" for x in was if was[x] and now[x] not in (None, was[x])]
    if was["glamor"] == now["glamor"] and launch["glamor"]["checksum"] != source_checksum():
        commit = launch["glamor"].get("commit")
        changes.insert(0, "glamor's source" + (f" (then at {commit[:8]})" if commit else ""))
    scripts = _scripts(config)
    for name, entry in launch["code"].items():
        file = scripts.get(name) if name.endswith(".py") else _module_file(name, scripts.values())
        if file and _checksum([file]) != entry["checksum"]:
            changes.append(name if name in scripts else f"module {name}")
    return changes


def _user_files(config: Mapping[str, Any]) -> dict[str, Path]:
    """The script, the modules that `config` names, and the imported modules beside any of them."""
    scripts = _scripts(config)
    files, roots = dict(scripts), {file.parent for file in scripts.values()}
    for name in _named_modules([config, _entry_point(config)]):
        if name.split(".")[0] != "glamor" and (file := _module_file(name, scripts.values())):
            files[name] = file
            roots.add(file.parents[name.count(".") + (file.name == "__init__.py")])
    folders = tuple(f"{root}{os.sep}" for root in roots if not _is_installed(root))
    for name in sorted(sys.modules) if folders else ():
        path = _imported_file(name)
        if path.startswith(folders) and not _is_installed(path) and name.split(".")[0] != "glamor":
            file = Path(path)
            if file not in files.values() and file.is_file():
                files[name] = file
    return files


def _scripts(config: Mapping[str, Any]) -> dict[str, Path]:
    """The running script and the one that `config` names, by their file names."""
    paths = (_imported_file("__main__"), str(config.get("script", "")))
    files = (Path(path).resolve() for path in paths if path.endswith(".py"))
    return {
        file.name: file
        for file in files
        if file.is_file() and not _is_installed(file) and not file.is_relative_to(_GLAMOR)
    }


def _named_modules(value: Any) -> Iterator[str]:
    if isinstance(value, str) and (match := _PLUGIN.fullmatch(value)):
        yield match[1]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _named_modules(each)


def _env_setting(config: Mapping[str, Any], name: str) -> str:
    env = config.get("env")
    return str(env.get(name, "")) if isinstance(env, dict) else ""


def _entry_point(config: Mapping[str, Any]) -> Any:
    """The `module:Name` under which the environment's id is registered with Gymnasium, if any."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    spec = registry.get(_env_setting(config, "id").rpartition(":")[2])
    entry = spec.entry_point if spec else None
    return f"{entry.__module__}:Env" if callable(entry) else entry


def _imported_file(name: str) -> str:
    # Plain attribute access would wake a lazily loaded module.
    with suppress(KeyError, AttributeError):
        return str(object.__getattribute__(sys.modules[name], "__dict__").get("__file__") or "")
    return ""


def _module_file(name: str, scripts: Iterable[Path]) -> Path | None:
    """The file that the module was, or would be, imported from."""
    if name.startswith("__"):  # the running script, which is listed by its file name
        return None
    if not (origin := _imported_file(name)):
        top, *inner = name.split(".")
        folders = [str(each) for each in (Path.cwd(), *(script.parent for script in scripts))]
        spec = PathFinder.find_spec(top, [*folders, *sys.path])
        with suppress(ImportError, ValueError):
            spec = spec or importlib.util.find_spec(top)  # an editable install has its own finder
        for part in inner:
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        origin = (spec.origin if spec else None) or ""
    return Path(origin).absolute() if Path(origin).is_file() else None


def _is_installed(path: str | Path) -> bool:
    text = str(path)
    return "site-packages" in text or "dist-packages" in text or text.startswith(_STANDARD_LIBRARY)


def _packages(config: Mapping[str, Any], files: Mapping[str, Path]) -> list[str]:
    named = (name.split(".")[0] for name, file in files.items() if _is_installed(file))
    imported = (name for name in _IF_IMPORTED if name in sys.modules)
    return sorted(
        {*_ALWAYS, *_BY_ENV_KIND.get(_env_setting(config, "kind"), ()), *imported, *named}
    )


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # it may be distributed under another name
        version = getattr(sys.modules.get(package), "__version__", None)
        return version if isinstance(version, str) else None


def _checksum(files: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for file in files:
        with suppress(OSError):  # such as the dangling link that an editor leaves
            total.update(file.read_bytes())
    return total.hexdigest()[:16]


def source_checksum() -> str:
    """A checksum of glamor's source, without the experiment scripts, which are the user's code."""
    files = []
    for folder, inner, names in os.walk(_GLAMOR, followlinks=True):
        inner[:] = sorted(set(inner) - {"experiments", "__pycache__"})
        files += [Path(folder, name) for name in sorted(names) if name.endswith(".py")]
    return _checksum(files)


def _glamor_git() -> dict[str, Any]:
    """glamor's git state; empty unless it is its own checkout, and not inside another project's."""
    root = _repository(_GLAMOR)
    state = _git(root if root == _GLAMOR.parent else None, {"": _GLAMOR / "__init__.py"})
    return state.get("", {})


def _repository(file: Path) -> Path | None:
    roots = () if _is_installed(file) else file.parents
    return next((root for root in roots if os.path.lexists(root / ".git")), None)


def _git(root: Path | None, files: Mapping[str, Path]) -> dict[str, dict[str, Any]]:
    """Each file's commit, and whether the tree is dirty or the file is untracked."""
    if root is None:
        return {}

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(root), *words]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_GIT_SECONDS
        )
        return os.fsdecode(done.stdout)

    paths = {name: str(file.relative_to(root)) for name, file in files.items()}
    try:
        commit = git("rev-parse", "HEAD").strip()
        is_dirty = bool(git("status", "--porcelain", "--untracked-files=no"))
        tracked = git("ls-files", "-z", "--", *paths.values()).split("\0")
    except (OSError, subprocess.SubprocessError):  # no git, or no commit yet
        return {}
    return {
        name: {"commit": commit, "dirty": is_dirty or path not in tracked}
        for name, path in paths.items()
    }
