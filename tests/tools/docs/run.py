"""run.py STAGE [PAGE...] runs the manual's examples of that stage. `docs` also checks references."""

import os
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import references
from pages import Example, Fault, all_pages, examples
from session import Session, check_unrun, stage_text


def handle(example: Example, stage: str, session: Session) -> str:
    """Gives "ran", a line that accounts for not running it, or nothing if it is another stage's."""
    owner = example.options.get("in", "docs")
    if owner == stage and "like" not in example.options:
        session.run(example)
        return "ran"
    if stage != "docs":
        return ""
    if "like" in example.options:
        check_unrun(example)
        return f"not run as written; see the stage {example.options['like']}"
    if not re.search(rf"^[^#\n]*\brun_examples {owner} ", stage_text(owner), re.M):
        raise Fault(f"the stage {owner} does not call run_examples")
    return f"run by the stage {owner}"


def run_page(page: Path, stage: str) -> tuple[list[tuple[str, str]], list[str]]:
    outcomes, faults, session = [], [], Session()
    try:
        found = examples(page)
    except Fault as fault:
        return [], [str(fault)]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PREFIX"] = f"{folder}/prefix"
        for example in found:
            try:
                outcomes.append((example.place, handle(example, stage, session)))
            except Fault as fault:
                faults.append(f"{example.place}: {fault}")
    return outcomes, faults + list(references.page_faults(page) if stage == "docs" else ())


def main(stage: str, *names: str) -> int:
    pages = [Path(name).resolve() for name in names] or all_pages()
    faults = list(references.project_faults()) if stage == "docs" and not names else []
    ran = 0
    with ProcessPoolExecutor() as pool:
        for outcomes, page_faults in pool.map(run_page, pages, repeat(stage)):
            faults += page_faults
            ran += sum(outcome == "ran" for _, outcome in outcomes)
            for place, outcome in outcomes:
                if outcome not in ("ran", ""):
                    print(f"{place}: {outcome}")
    if not ran and not names:
        faults.append(f"no example belongs to the stage {stage}")
    print(*(f"FAULT {fault}" for fault in faults), f"{ran} examples ran; {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
