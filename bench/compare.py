"""Measures Frazil. By default: copies the same Pulsar topic with Frazil and with a hand-tuned Java pipeline."""

import argparse
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import clients
import cliffs
import commits
import growth
import headline
import jvm
import on_kafka
import on_pulsar
import partitions
import plot
import registry
import scaling
import small
import source
import variants
import workload
from plan import Plan
from report import Report

# Each but the first has a flag of its name.
MODES: dict[str, tuple[Callable[[Plan], Report], str]] = {
    "pulsar": (partial(headline.compare, on_pulsar.CONTEST), ""),
    "kafka": (partial(headline.compare, on_kafka.CONTEST), "on Kafka, beside Spark, Flink and Kafka Connect"),
    "workloads": (cliffs.compare, "unusual workloads beside plain orders, at a fifth of --records or fewer"),
    "small": (small.compare, "a short topic, an idle job, and the delay from a message to its row"),
    "scaling": (scaling.compare, "more cores and processes, the share of commits, and a projection"),
    "source": (source.compare, "projection, inference, and a subscription to many partitions"),
    "partitions": (partitions.compare, "partitioned tables within a memory limit"),
    "variants": (variants.compare, "variant columns"),
    "growth": (growth.compare, "ten times the messages, message size, columns, versions and partitions"),
    "commits": (commits.compare, "a table's upkeep over this many small commits"),
    "clients": (clients.compare, "the library beside other clients"),
    "registry": (registry.compare, "a large registry, with wrk"),
}
WITH_PEERS = ["pulsar", "kafka"]
WITH_FIGURES = [*WITH_PEERS, "workloads", "small", "scaling"]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    modes = parser.add_argument_group("what to measure instead").add_mutually_exclusive_group()
    for name, (_, help) in list(MODES.items())[1:]:
        if name == "commits":
            modes.add_argument("--commits", type=int, help=help)
        else:
            modes.add_argument(f"--{name}", action="store_const", const=True, help=help)
    modes.add_argument("--draw", type=Path, metavar="FILE", help="nothing: only make the --plot of these saved figures")
    add = parser.add_argument
    add("--records", type=int, default=5_000_000)
    add("--rounds", type=int, default=3)
    add("--format", choices=workload.FORMATS, action="append", default=[], help="may be repeated (default: all)")
    cases = f"with --workloads; may be repeated (default: all): {', '.join(cliffs.WORKLOADS)}"
    add("--case", choices=cliffs.WORKLOADS, action="append", default=[], metavar="NAME", help=cases)
    add("--no-marginal", action="store_true", help="leave out the runs at a fifth of --records, for marginal costs")
    add("--binary", type=Path, help="run this in place of a new release build; the floor is examples/floor beside it")
    add("--keep", type=Path, metavar="DIR", help="keep each run's command, log and table in DIR/bench-NAME")
    add("--save", type=Path, metavar="FILE", help="merge the figures into this JSON file")
    add("--plot", type=Path, metavar="FILE", help="draw the saved CPU and memory beside the peers', as .svg or .png")
    return parser


def mistake(arguments: argparse.Namespace, mode: str) -> str | None:
    is_plotted = arguments.draw or (arguments.save and mode in WITH_PEERS)
    mistakes = {
        f"there must be {2 * commits.EARLY} commits or more": mode == "commits"
        and arguments.commits < 2 * commits.EARLY,
        "there must be a record for each of the 4 partitions": arguments.records < workload.PARTITIONS,
        "there must be a round": arguments.rounds < 1,
        "on Kafka the formats are avro and json": mode == "kafka" and "protobuf" in arguments.format,
        "please install wrk, which sends the requests": mode == "registry" and not shutil.which("wrk"),
        "--case needs --workloads": arguments.case and mode != "workloads",
        f"--{mode} has no figures to save": arguments.save and mode not in WITH_FIGURES,
        "--plot needs --draw, or --save and a run beside peers": arguments.plot and not is_plotted,
        "--plot takes a .svg or .png file": arguments.plot and arguments.plot.suffix not in (".svg", ".png"),
        "--draw needs --plot": arguments.draw and not arguments.plot,
    }
    for path in filter(None, [arguments.binary, arguments.draw]):
        mistakes[f"there is no file {path}"] = not path.is_file()
    for path in filter(None, [arguments.save, arguments.plot]):
        mistakes[f"there is no folder {path.parent}"] = not path.parent.is_dir()
    return next((text for text, is_made in mistakes.items() if is_made), None)


def build(mode: str) -> Path:
    """The clients' benchmark builds a program of its own."""
    floor = ["--example", "floor"] if mode in WITH_PEERS else []
    if mode != "clients":
        jvm.call("cargo", "build", "--locked", "--release", "-p", "frazil", "--bins", *floor)
    return Path(os.environ["CARGO_TARGET_DIR"]) / "release" / "frazil"


def main() -> None:
    parser = command_line()
    arguments = parser.parse_args()
    mode = next((name for name in MODES if getattr(arguments, name, None) is not None), "pulsar")
    if text := mistake(arguments, mode):
        parser.error(text)
    if not arguments.draw:
        plan = Plan(
            binary=(arguments.binary or build(mode)).resolve(),
            records=arguments.records,
            rounds=arguments.rounds,
            formats=arguments.format,
            cases=arguments.case,
            commits=arguments.commits or 0,
            has_marginal=not arguments.no_marginal,
            keep=arguments.keep and arguments.keep.resolve(),
        )
        report = MODES[mode][0](plan)
        print("\n".join(report.lines).strip())
        if arguments.save:
            report.save(arguments.save, mode)
    if arguments.plot:
        plot.draw(arguments.draw or arguments.save, arguments.plot)


if __name__ == "__main__":
    main()
