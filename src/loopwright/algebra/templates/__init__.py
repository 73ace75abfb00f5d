"""The fixed parts of the files that are written."""

from importlib.resources import files
from string import Template


def template(name: str) -> Template:
    return Template(files(__package__).joinpath(f"{name}.in").read_text())
