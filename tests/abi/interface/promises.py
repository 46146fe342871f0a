"""Prints the facts of the public headers and the command line, one a line. baseline.py compares them.

usage: promises.py INCLUDE_FOLDER LANEWISE_COMMAND WORK_FOLDER

What any release may change is left out: reserved fields, the size of a struct that grows at its end, and the
values of a few macros.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

GROWING = {"lw_context", "lw_trace_entry"}
CHANGING = re.compile(r"LW_(VERSION_\w+|CONTEXT_INIT|API)")


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def facts_of(node):
    """Yields each fact as text, and the C expression whose value ends it, if any."""
    kind, name, members = node["kind"], node.get("name", ""), node.get("inner", [])
    if kind == "EnumDecl":
        for member in members:
            if member.get("name", "").startswith("LW_"):
                yield f"constant {member['name']} =", member["name"]
    elif not name.startswith("lw_"):
        return
    elif kind in ("FunctionDecl", "TypedefDecl"):
        yield f"{'function' if kind == 'FunctionDecl' else 'type'} {name}: {node['type']['qualType']}", None
    elif kind == "RecordDecl" and node.get("completeDefinition"):
        if name not in GROWING:
            yield f"size {name} =", f"sizeof({name})"
        for member in members:
            field = member.get("name", "")
            if member["kind"] == "FieldDecl" and not field.startswith("reserved"):
                yield f"field {name}.{field}: {member['type']['qualType']} at", f"offsetof({name}, {field})"


def declarations(clang, work):
    tree = json.loads(output(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-xc", "/dev/null"))
    lines = [
        f'printf("{text} %lld\\n", (long long){value});' if value else f'puts("{text}");'
        for node in tree["inner"]
        for text, value in facts_of(node)
    ]
    (work / "facts.c").write_text("#include <stdio.h>\nint main(void) {\n" + "\n".join(lines) + "\n}\n")
    output(*clang, work / "facts.c", "-o", work / "facts")
    return output(work / "facts").splitlines()


def macros(clang):
    definitions = output(*clang, "-dM", "-E", "-xc", "/dev/null")
    for name, value in re.findall(r"^#define (LW_\w+)(.*)", definitions, re.MULTILINE):
        yield f"macro {name}" + ("" if CHANGING.fullmatch(name) else value)


def command_line(lanewise):
    for command in re.findall(r"^  ([a-z]\S*)", output(lanewise, "--help"), re.MULTILINE):
        yield f"command {command}"
        usage = output(lanewise, command, "--help")
        for prefix, part in ("", usage), ("from-", usage.partition("Spelled --from-NAME")[2]):
            for flag, value in re.findall(r"^  --(\S+) (\S?)", part, re.MULTILINE):
                yield f"flag {command} --{prefix}{flag}" + (" VALUE" if value else "")


def main(include, lanewise, work):
    clang = [
        "clang-19",
        "-I",
        include,
        "-include",
        "lanewise/lanewise.h",
        "-include",
        "lanewise/pthreadpool.h",
    ]
    print("\n".join(sorted({*declarations(clang, Path(work)), *macros(clang), *command_line(lanewise)})))


if __name__ == "__main__":
    main(*sys.argv[1:])
