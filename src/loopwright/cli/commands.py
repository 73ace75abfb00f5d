"""The list of commands. Each imports what it needs when it runs, so that `--help` and `apply` start at once."""

from typing import Annotated

import typer
from typer import Option

from loopwright.cli.advise import advise
from loopwright.cli.apply import apply
from loopwright.cli.capture import capture
from loopwright.cli.convert import convert
from loopwright.cli.doctor import doctor
from loopwright.cli.examples import add_examples
from loopwright.cli.explain import explain
from loopwright.cli.kernel import kernel
from loopwright.cli.launcher import cc as launch
from loopwright.cli.online import online_app
from loopwright.cli.outline import outline
from loopwright.cli.output import print_text
from loopwright.cli.profile import profile
from loopwright.cli.report import report
from loopwright.cli.store import store_app
from loopwright.cli.transform import transform
from loopwright.cli.tune import tune

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print_text(f"loopwright {version('loopwright')}\n")
        raise typer.Exit


@app.callback()
def loopwright(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Make the hot loops of a C, C++ or Fortran program fast on this machine, with the same answer."""


app.command()(tune)
app.command()(transform)
app.command()(apply)
app.command()(explain)
app.command()(profile)
app.command()(advise)
app.command()(capture)
app.command()(outline)
app.command()(kernel)
app.command()(convert)
app.command()(report)
app.command("cc")(launch)
app.add_typer(store_app, name="store")
app.command()(doctor)
app.add_typer(online_app, name="online")
add_examples(app)
