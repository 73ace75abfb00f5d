"""The example that ends each command's help."""

from typer import Typer

_APPLICATION = '--build make --run "./app input"'
_WORDS = {
    "tune": "solver.c main.c --budget 2m -- input.dat",
    "transform": "solver.c --sample 7 -o sample.c",
    "apply": "solver.c -o solver_tuned.c",
    "explain": "solver.c --region sweep",
    "profile": _APPLICATION,
    "advise": f"{_APPLICATION} -o advice.py",
    "capture": f"{_APPLICATION} --region sweep -o saved",
    "outline": "solver.c --region sweep -o outlined",
    "kernel": "gemver.m --size 6000 -o gemver.c",
    "convert": "mm.script -o mm.py",
    "report": "-o report.html",
    "cc": "gcc -O2 solver.c main.c -o app",
    "doctor": "--json",
    "store list": "--json",
    "store show": "solver.c",
    "store check": "--store .loopwright",
    "store remove": "solver.c",
    "store merge": "../other/.loopwright",
    "store verify": "solver.c",
    "store refresh": "solver.c",
    "store add": "solver.c solver_by_hand.c",
    "store prefer": "solver.c --baseline solver_plain.c",
    "store export": "-o deploy.py",
    "store which": "app",
    "store history": "solver.c --outcome timed -o trials.csv",
    "store import": "../other/.loopwright",
    "online library": "-o online",
    "online serve": "-- ./solver input.txt",
}


def add_examples(app: Typer, above: str = "") -> None:
    for command in app.registered_commands:
        name = above + (command.name or getattr(command.callback, "__name__", ""))
        # The backspace keeps the line from being wrapped.
        command.epilog = f"\b\nExample:\n  loopwright {name} {_WORDS[name]}"
    for group in app.registered_groups:
        if group.typer_instance:
            add_examples(group.typer_instance, f"{group.name} ")
