"""`loopwright store`: the commands that look after stored variants."""

import typer

from loopwright.cli.apply import export

store_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List, check and keep up stored variants.")
store_app.command()(export)
