"""`loopwright doctor`."""

from dataclasses import asdict

from typer import Exit

from loopwright.cli.options import Json
from loopwright.cli.output import print_json, print_text


def doctor(json: Json = False) -> None:
    """Say what works on this machine, and how to get the rest."""
    from loopwright.tuning.health import checkup

    findings = list(checkup())
    if json:
        print_json({"findings": list(map(asdict, findings))})
    else:
        for each in findings:
            verdict = "yes" if each.works else "NO" if each.needed else "no"
            way_out = f" ({each.way_out})" if each.way_out else ""
            print_text(f"{each.what:<18} {verdict:<4} {each.detail}{way_out}\n")
    raise Exit(int(any(each.needed and not each.works for each in findings)))
