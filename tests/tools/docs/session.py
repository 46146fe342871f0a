"""Runs one page's examples in order, in the current folder, as a reader with Lanewise installed would."""

import contextlib
import io
import re
import subprocess
import traceback
from pathlib import Path

from pages import ROOT, Example, Fault

FRAGMENT = """\
#include <assert.h>
#include <lanewise/lanewise.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
%s
int main(void) {
    lw_context context = LW_CONTEXT_INIT;
    lw_error error = {""};
%s
    fputs(error.message, stderr);
    return error.message[0] != 0;
}
"""
INCLUDE = re.compile(r"^#include .*", re.M)
COMPILE = (
    "cc -std=c11 -pedantic -Wall -Wextra -Werror -Wno-unused -Wno-missing-field-initializers "
    "-fsanitize=address %s -o example $(pkg-config --cflags --libs lanewise %s) -lpthreadpool"
)


def shell(script: str, folder: Path | None = None) -> str:
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    output = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise Fault(f"it ended with status {done.returncode}:\n{output}")
    return output


def stage_text(name: str) -> str:
    path = ROOT / "tests/stages" / f"{name}.sh"
    if not path.is_file():
        raise Fault(f"there is no stage {name!r}")
    return path.read_text()


def check_unrun(example: Example) -> None:
    """What can be told of an example that takes too long, and for which a stage stands in."""
    for name in example.options["like"].split(","):
        if name != "all":
            stage_text(name)
    if example.language == "cmake":
        configure(example)
        return
    if example.language != "sh":
        raise Fault("only shell and CMake examples may have like=")
    Path("unrun.sh").write_text(example.code)
    shell("bash -n unrun.sh")
    code = re.sub(r"#.*", "", example.code)
    for arguments in re.findall(r"tools/test\.sh(.*)", code):
        for name in re.findall(r"(?<!\S)\w[\w-]*", arguments):
            stage_text(name)


def configure(example: Example) -> Path:
    folder = Path("cmake-" + example.place.partition(":")[2])
    Path("CMakeLists.txt").write_text(example.whole())
    shell(f'cmake -S . -B {folder} -DFETCHCONTENT_SOURCE_DIR_LANEWISE="$CHECKOUT"')
    return folder


class Session:
    def __init__(self) -> None:
        self.names = {"__name__": "__main__"}
        self.statements = ""

    def run(self, example: Example) -> None:
        example.check_output(getattr(self, example.language)(example))

    def sh(self, example: Example) -> str:
        return shell(example.whole(), ROOT if "checkout" in example.options else None)

    def c(self, example: Example) -> str:
        name, source = "example.c", example.whole()
        if "save" in example.options:
            Path(example.options["save"]).write_text(source)
            return ""
        if not re.search(r"\bmain\(", source):
            self.statements = (self.statements if "continues" in example.options else "") + source
            includes = "\n".join(INCLUDE.findall(self.statements))
            name, source = "fragment.c", FRAGMENT % (includes, INCLUDE.sub("", self.statements))
        Path(name).write_text(source)
        build = COMPILE % (name, example.options.get("with", ""))
        return shell(f"{build}\nASAN_OPTIONS=detect_leaks=0 ./example")

    def cmake(self, example: Example) -> str:
        folder = configure(example)
        shell(f"cmake --build {folder}")
        return "".join(
            shell(f"{folder}/{name}") for name in re.findall(r"add_executable\((\S+)", example.code)
        )

    def python(self, example: Example) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                exec(compile(example.whole(), example.place, "exec"), self.names)
            except (Exception, SystemExit) as error:
                raise Fault(traceback.format_exc()) from error
        return output.getvalue()
