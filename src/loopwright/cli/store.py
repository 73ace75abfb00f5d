"""`loopwright store`: the commands that look after stored variants."""

import typer

from loopwright.cli import examining, keeping
from loopwright.cli.apply import export
from loopwright.cli.history import history, import_
from loopwright.cli.launcher import which

store_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List, check and keep up stored variants.")
store_app.command("list")(keeping.list_variants)
store_app.command()(keeping.show)
store_app.command()(keeping.check)
store_app.command()(keeping.remove)
store_app.command()(keeping.merge)
store_app.command()(examining.verify)
store_app.command()(examining.refresh)
store_app.command()(examining.add)
store_app.command()(examining.prefer)
store_app.command()(export)
store_app.command()(which)
store_app.command()(history)
store_app.command("import")(import_)
