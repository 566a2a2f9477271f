"""Score runs, bundles and other tools' results on held-out clips, beside the baselines."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared
from motion_jax.files.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="*", metavar="RUN_OR_BUNDLE", help="or humos:small, the shipped model"
    )
    parser.add_argument("--data", metavar="DIR", help="a prepared dataset (default: the run's)")
    parser.add_argument("--split", choices=("test", "val", "train"), default="test", help="(test)")
    parser.add_argument("--clips", type=int, metavar="N", help="use N clips, spread over the split")
    parser.add_argument(
        "--protocol",
        choices=("strict", "paper"),
        default="strict",
        help="'paper' uses the authors' ZMP, averaging and padding (strict)",
    )
    parser.add_argument("--no-refine", action="store_true", help="leave out the refined rows")
    parser.add_argument(
        "--write-pairs", type=Path, metavar="DIR", help="only write the clips and their targets"
    )
    parser.add_argument(
        "--results",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="another tool's results for those pairs; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    shared.add_body(parser, default="the first run's own")


def run(arguments: Namespace) -> None:
    from motion_jax.humos.evaluation import evaluate, load_test
    from motion_jax.humos.pairs import results_in, write_pairs

    shared.keep_compilations()
    if arguments.clips is not None and arguments.clips < 1:
        raise InputError(f"--clips is {arguments.clips}. Give at least 1.")
    choice = {name: getattr(arguments, name) for name in ("data", "body", "split", "protocol")}
    test = load_test(arguments.models, **choice, at_most=arguments.clips)
    if arguments.write_pairs:
        write_pairs(test.pairs, test.body, arguments.write_pairs)
        print(f"{arguments.write_pairs}: {len(test.pairs)} clips and their target bodies")
        return
    results = {f"{path}/": results_in(path, test.pairs, test.body) for path in arguments.results}
    rows = evaluate(test, results, refine=not arguments.no_refine)
    if arguments.json:
        cases = {"dataset": test.fingerprint, "split": arguments.split, "clips": len(test.pairs)}
        print(json.dumps(cases | {"protocol": test.protocol, "methods": rows}))
        return
    print(f"{len(test.pairs)} {arguments.split} clips, by the {test.protocol} protocol")
    for is_papers in (False, True):
        keys = [key for key in rows["source"] if key.startswith("paper_") == is_papers]
        print()
        shared.print_scores({key: {name: row[key] for name, row in rows.items()} for key in keys})
