"""The report: one HTML file that needs no script and no network."""

from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopwright.measure.confirm import CONFIDENCE
from loopwright.report.page import charts, code, facts
from loopwright.report.units import counted, rounded
from loopwright.tuning.overview import Overview

MARK = '<meta name="generator" content="loopwright'


def page(overview: Overview) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["rounded"] = rounded
    sections = facts.sections(overview)
    text = environment.get_template("page.html").render(
        overview=overview,
        sections=sections,
        version=version("loopwright"),
        confidence=CONFIDENCE,
        charts=charts,
        code=code,
        facts=facts,
        counted=counted,
    )
    return text.encode(errors="replace").decode()
