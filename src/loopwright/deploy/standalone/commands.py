"""The script's command line: `cc`, `apply` and `which`."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Mapping, Sequence

from loopwright.deploy import launcher, stamps
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.errors import DeployError
from loopwright.deploy.holdings import LookUp
from loopwright.deploy.standalone.cargo import Cargo
from loopwright.deploy.trees import applied_to
from loopwright.deploy.writing import is_among, write_file, write_tree


def main(words: Sequence[str], variants: Mapping[str, str]) -> int:
    look_up = Cargo(Path(sys.argv[0]).absolute(), variants).held
    try:
        if words[:1] == ["cc"]:
            return launcher.main(words[1:], look_up)
        parser = _parser()
        options = parser.parse_args(words)
        if options.command == "which":
            sys.stdout.buffer.write(os.fsencode(stamps.report(options.binary)))
        else:
            _apply(options, look_up, parser)
    except (DeployError, OSError) as error:
        print(f"loopwright: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Put the tuned variants that this script holds into a build.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("cc", help='wrap a compiler, as in: make CC="python3 SCRIPT cc gcc"')
    commands.add_parser("which", help="list the variants in a program").add_argument("binary", type=Path)
    add = commands.add_parser("apply", help="write a file, a folder or a patch with the variants").add_argument
    add("target", type=Path, metavar="FILE")
    add("-o", "--output", type=Path, metavar="OUT", help="write here, not to standard output")
    add("--patch", action="store_true", help="write a patch, as for a folder without -o")
    add("--region", metavar="NAME")
    add("--tag", type=_tag, action="append", default=[], metavar="KEY=VALUE")
    add("--cc", help="only variants for this compiler (default: $CC, $CXX or $FC)")
    add("--threads", type=_count, metavar="N")
    add("--processes", type=_count, metavar="N")
    add("--platform", metavar="NAME", help="use this platform's variants, whatever the machine and compiler")
    add("--strict", action="store_true", help="fail if there is no usable variant")
    return parser


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return name, value


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def _apply(options: argparse.Namespace, look_up: LookUp, parser: argparse.ArgumentParser) -> None:
    target, output = options.target, None if options.output == Path("-") else options.output
    wanted = Wanted(options.region, dict(options.tag), None, options.threads, options.processes, options.platform)
    tree = applied_to(target, look_up, wanted, options.cc)
    if output and is_among(output, [target, sys.argv[0], *tree.inputs()]):
        parser.error(f"-o {output} names an input; those are never changed")
    if options.strict and not tree.is_tuned:
        raise DeployError("\n".join(tree.notes))
    sys.stderr.writelines(f"{note}\n" for note in tree.notes)
    if output and target.is_dir() and not options.patch:
        write_tree(target, output, tree.changed)
        return
    data = (tree.patch() if options.patch or target.is_dir() else tree.files[target].text).encode("latin-1")
    if output:
        write_file(output, data)
    else:
        sys.stdout.buffer.write(data)
