"""`loopwright store`: the commands that look after stored variants."""

import typer

store_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List, check and keep up stored variants.")
