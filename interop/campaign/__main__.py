"""Kills, freezes and cuts off writers and real servers, and then checks that every message is stored exactly once."""

import argparse
import json
import logging
import math
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from campaign import builds, disk
from campaign.brokers import BROKERS
from campaign.lakes import CATALOGS
from campaign.plan import plan
from campaign.rig import Rig
from campaign.soak import soak
from campaign.trial import Outcome, run_trial

MODES = """modes:
  faults    the campaign; it fails if a message is wrong, a writer gives up, or commits do not resume
  unfenced  the same with a copy of Frazil that lacks the fence; it fails unless the checker finds doubled messages
  soak      one writer under steady load; it fails if memory, open files, sockets, threads or stored files grow
  plan      prints the faults that the seed gives

TESTBED_OFFSET (default 300) is added to the servers' ports."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "interop/campaign/run", description=__doc__, epilog=MODES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("mode", nargs="?", choices=["faults", "unfenced", "soak", "plan"], default="faults")
    add("--seed", type=int, default=1, help="decides the faults and the messages (default 1)")
    add("--faults", type=int, help="planned for each pair of broker and catalog (default 200; unfenced, 60)")
    add("--brokers", nargs="+", choices=list(BROKERS), help="default: both; for a soak, pulsar")
    add("--catalogs", nargs="+", choices=CATALOGS, help="default: all; unfenced and for a soak, embedded")
    add("--rate", type=int, help="messages a second (default 20; for a soak, 2000)")
    add("--minutes", type=float, help="of a soak (default 60); or after which a pair's faults end early")
    add("--binary", type=Path, help="use this one, and build none")
    add("--keep", action="store_true", help="keep logs and data, which otherwise stay only after a failure")
    add("--report", type=Path, help="write each pair's outcome to this file, as JSON")
    arguments = parser.parse_args()
    is_soak = arguments.mode == "soak"
    arguments.faults = arguments.faults or (60 if arguments.mode == "unfenced" else 200)
    arguments.brokers = arguments.brokers or (["pulsar"] if is_soak else list(BROKERS))
    arguments.catalogs = arguments.catalogs or (["embedded"] if arguments.mode in ("soak", "unfenced") else CATALOGS)
    arguments.seconds = 60 * (arguments.minutes or (60 if is_soak else math.inf))
    arguments.rate = arguments.rate or (2000 if is_soak else 20)
    return arguments


def set_environment(binary: Path, folder: Path) -> None:
    """None of the caller's credentials reaches a process, and none looks for a cloud's."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "PG"))]:
        del os.environ[name]
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull)
    os.environ.update(AWS_SHARED_CREDENTIALS_FILE=os.devnull, FRAZIL=str(binary), TESTBED_DIR=str(folder / "servers"))
    os.environ.setdefault("TESTBED_OFFSET", "300")


def rigs(arguments: argparse.Namespace, binary: Path, folder: Path) -> Generator[tuple[str, str, Rig], None, None]:
    for broker in arguments.brokers:
        with ExitStack() as with_broker:
            cluster = BROKERS[broker](with_broker, folder)
            for catalog in arguments.catalogs:
                print(f"\n{broker} and {catalog}")
                with ExitStack() as stack:
                    yield broker, catalog, Rig(stack, binary, cluster, catalog, folder / f"{broker}-{catalog}")


def show(outcome: Outcome) -> None:
    counts = {"faults": outcome.faults.total(), **outcome.counts}
    print(" ", ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))
    for problem in outcome.problems:
        print(f"  PROBLEM: {problem}")
    for reader, wrong in outcome.wrong.items():
        for kind, ids in wrong.items():
            print(f"  WRONG by {reader}: {len(ids)} messages are {kind}, such as {ids[:5]}")
    if not outcome.wrong:
        print("  every message is there exactly once, with the right values")


def run_campaign(arguments: argparse.Namespace, each: Iterator[tuple[str, str, Rig]]) -> bool:
    print("A full disk is", "a small tmpfs" if disk.has_own_mounts() else "a limit on the size of the writers' files")
    outcomes: dict[str, Outcome] = {}
    for broker, catalog, rig in each:
        rounds = plan(arguments.seed, broker, catalog, arguments.faults)
        outcomes[f"{broker} {catalog}"] = outcome = run_trial(
            rig, arguments.seed, arguments.rate, rounds, arguments.seconds
        )
        show(outcome)
        if arguments.report:
            arguments.report.write_text(json.dumps({pair: vars(one) for pair, one in outcomes.items()}))

    faults = sum((outcome.faults for outcome in outcomes.values()), Counter[str]())
    print(f"\n{faults.total()} of {arguments.faults * len(outcomes)} planned faults struck something:")
    for kind, count in sorted(faults.items(), key=lambda item: item[0].split()[::-1]):
        print(f"{count:7} {kind}")
    if arguments.mode == "unfenced":
        return all("doubled" in outcome.wrong.get("PyIceberg", {}) for outcome in outcomes.values())
    return not any(outcome.wrong or outcome.problems for outcome in outcomes.values())


def run_soaks(arguments: argparse.Namespace, each: Iterator[tuple[str, str, Rig]]) -> bool:
    problems = [problem for *_, rig in each for problem in soak(rig, arguments.seed, arguments.rate, arguments.seconds)]
    for problem in problems:
        print(f"PROBLEM: {problem}")
    return not problems


def print_plans(arguments: argparse.Namespace) -> None:
    for broker in arguments.brokers:
        for catalog in arguments.catalogs:
            for number, faults in enumerate(plan(arguments.seed, broker, catalog, arguments.faults), 1):
                print(f"{broker} and {catalog}, round {number}: {'; '.join(map(str, faults))}")


def main() -> int:
    arguments = parse_arguments()
    if arguments.mode == "plan":
        print_plans(arguments)
        return 0
    disk.restart_with_own_mounts()
    # It prints a traceback for each connection that a restart of PostgreSQL has ended, and then makes another.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = (arguments.binary or builds.frazil(is_fenced=arguments.mode != "unfenced")).resolve()
    folder = Path(tempfile.mkdtemp(prefix="frazil-campaign-"))
    # PostgreSQL may run as another user.
    folder.chmod(0o755)
    set_environment(binary, folder)
    print(f"Seed {arguments.seed}. Logs and data are in {folder}")
    with closing(rigs(arguments, binary, folder)) as each:
        has_passed = (run_soaks if arguments.mode == "soak" else run_campaign)(arguments, each)
    if has_passed and not arguments.keep:
        shutil.rmtree(folder)
    print("\nPassed." if has_passed else "\nFAILED.")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
