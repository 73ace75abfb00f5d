"""`loopwright cc` as the help lists it, and `loopwright store which`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from loopwright.cli.options import Json
from loopwright.cli.output import print_json, print_text


def cc(words: Annotated[list[str], Argument(metavar="COMPILER ARGS...")]) -> None:
    """Run a compiler with the stored variants, as in make CC="loopwright cc gcc"."""
    from loopwright.deploy import launcher

    raise SystemExit(launcher.main(words))


def which(
    binary: Annotated[Path, Argument(metavar="BINARY", help="A program, a library or an object.")], json: Json = False
) -> None:
    """List the variants that `loopwright cc` has put into a binary."""
    from loopwright.deploy.stamps import report, stamps_in

    if json:
        print_json({"binary": str(binary), "variants": [stamp._asdict() for stamp in stamps_in(binary)]})
    else:
        print_text(report(binary))
