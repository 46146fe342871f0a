"""Fills a wheel's package folder with the built files, and with the shared libraries that they need.

usage: bundle.py FOLDER FILE... [--headers HEADER...]

A library is bundled with its licence, and under a new name: another package, such as PyTorch, may load
another version of it into the same process. One whose licence cannot be found stays a need of the wheel.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

_ON_EVERY_SYSTEM = re.compile(r"(ld-|libc\.|libc-|lib(m|dl|rt|pthread|gcc_s|lanewise)\.so)")


def _output(*command: str | Path) -> str:
    """Empty if the command is missing or fails."""
    if not shutil.which(command[0]):
        return ""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if result.returncode else result.stdout


def _needed(file: Path) -> dict[str, Path]:
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", _output("ldd", file), re.MULTILINE)
    return {name: Path(path) for name, path in found if not _ON_EVERY_SYSTEM.match(name)}


def _licences(file: Path) -> list[Path]:
    """From the package that owns the file, by dpkg or rpm."""
    if owner := _output("dpkg-query", "--search", f"*{str(file.resolve()).removeprefix('/usr')}"):
        notice = Path("/usr/share/doc", owner.partition(":")[0], "copyright")
        if notice.is_file():
            cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text(errors="replace"))
            return [notice, *(path for path in map(Path, cited) if path.is_file())]
    listed = _output("rpm", "--query", "--licensefiles", "--file", file).splitlines()
    return [path for path in map(Path, listed) if path.is_file()]


def _copy_licences(file: Path, folder: Path) -> bool:
    licences, target = _licences(file), folder / "licenses" / file.name.partition(".")[0]
    for licence in licences:
        target.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(licence, target / licence.name)
    return bool(licences)


def _install(file: Path, target: Path, renamed: dict[str, str], folders: list[str]) -> None:
    shutil.copyfile(file, target)
    target.chmod(0o755)
    # One change for each run, which every release of patchelf gets right. RPATH outranks LD_LIBRARY_PATH.
    changes = [["--remove-rpath"], ["--force-rpath", "--set-rpath", ":".join(["$ORIGIN", *folders])]]
    changes += [["--replace-needed", *names] for names in renamed.items()]
    if target.name in renamed.values():
        changes.append(["--set-soname", target.name])
    for change in changes:
        subprocess.run(["patchelf", *change, target], check=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument(
        "--headers", type=Path, nargs="*", default=[], help="of libraries that are compiled in"
    )
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    needed = {name: path for file in given.files for name, path in _needed(file).items()}
    renamed = {
        name: f"lanewise-{name}" for name, path in needed.items() if _copy_licences(path, given.folder)
    }
    outside = [path for name, path in needed.items() if name not in renamed]
    for path in outside:
        print(f"{path} is not bundled, since its licence was not found. The wheel needs it where it runs.")
    for header in given.headers:
        if not _copy_licences(header, given.folder):
            print(f"The licence of {header} was not found. Add it before you distribute the wheel.")
    targets = {file: file.name for file in given.files} | {needed[old]: new for old, new in renamed.items()}
    for file, name in targets.items():
        _install(file, given.folder / name, renamed, sorted({str(path.parent) for path in outside}))


if __name__ == "__main__":
    main()
