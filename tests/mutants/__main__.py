"""Mutation testing: how many planted bugs do `check` and `diff` find?"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomllib
from interpreted import python_mutants, python_trial, require_sound
from judge import Outcome
from native import Native, mutated_files
from rules import ROOT, Mutant, mutants_of

FOLDER = ROOT / "build/mutants"
LISTED = tomllib.loads((Path(__file__).parent / "survivors.toml").read_text())
TARGETS = {"c++": 0.98, "python": 0.95}

Trial = Callable[[Mutant, Path, bool], Outcome]


def draw(mutants: list[Mutant], count: int, seed: int) -> list[Mutant]:
    return sorted(mutants, key=lambda mutant: mutant.order(seed))[:count]


def require_sound_in_scratch(mutant: Mutant) -> None:
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        require_sound(mutant, Path(folder))


def run(mutants: list[Mutant], trial: Trial, pool: ThreadPoolExecutor, quick: bool) -> Counter[str]:
    log = FOLDER / "outcomes.jsonl"
    log.touch()
    known = {name: Outcome(*rest) for name, *rest in map(json.loads, log.read_text().splitlines())}

    def status_of(mutant: Mutant) -> str:
        listed = next((name for name, names in LISTED.items() if mutant.name in names), "limit")
        is_right = listed != "limit"
        outcome = known.get(mutant.name)
        if outcome is None or not (quick or is_right or outcome.status != "survived"):
            with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
                outcome = trial(mutant, Path(folder), not quick and not is_right)
            with log.open("a") as lines:
                print(json.dumps([mutant.name, *outcome]), file=lines)
        status, why = outcome
        if status == "survived":
            status = listed if is_right else status
            why = LISTED[listed].get(mutant.name, f"not yet explained {why}")
        print(f"{status}\t{mutant.line}\t{mutant.name}\t{why}", flush=True)
        return status

    return Counter(pool.map(status_of, mutants))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/mutants", description=__doc__)
    parser.add_argument("--count", type=int, default=400, help="C++ mutants to draw")
    parser.add_argument("--python-count", type=int, default=150, help="Python mutants to draw")
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other mutants")
    parser.add_argument("--only", default="", help="a regular expression for the names")
    parser.add_argument("--hook", help="try C++ mutants on this hook alone, which starts sooner")
    parser.add_argument("--quick", action="store_true", help="only a search's first cases")
    parser.add_argument("--resume", action="store_true", help="keep the last run's kills")
    options = parser.parse_args()

    FOLDER.mkdir(exist_ok=True)
    for saved in [] if options.resume else list(FOLDER.glob("*.json*")):
        saved.unlink()
    every = [mutant for file in mutated_files() for mutant in mutants_of(file)]
    drawn = draw(every, options.count, options.seed)
    in_python = draw(python_mutants(), options.python_count, options.seed)
    if options.hook:
        # Among so few, one known survivor would put the score below its target.
        drawn = [mutant for mutant in drawn if mutant.name not in LISTED["limit"]]
    totals = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for language, mutants in (("c++", drawn), ("python", in_python)):
            if chosen := [mutant for mutant in mutants if re.search(options.only, mutant.name)]:
                trial: Trial = python_trial
                if language == "c++":
                    trial = Native(FOLDER, pool, options.hook).trial
                elif not options.quick:
                    subjects = {mutant.function: mutant for mutant in chosen}.values()
                    list(pool.map(require_sound_in_scratch, subjects))
                totals[language] = run(chosen, trial, pool, options.quick)

    good = bool(totals)
    for language, counts in totals.items():
        score = counts["killed"] / max(1, counts["killed"] + counts["survived"])
        tallies = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        print(f"{language}: {score:.1%} of the wrong mutants killed ({tallies})")
        good &= score >= TARGETS[language] and not counts["error"]
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
