"""Numbers as people like to read them."""

from loopwright.tuning.results import Basis

_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def rounded(value: float) -> str:
    """Three significant digits, or all of a longer whole part."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cost(value: float, basis: Basis, spread: float | None = None) -> str:
    unit, size = ("", 1.0) if basis is Basis.METRIC else next((u for u in _UNITS if value >= u[1]), _UNITS[-1])
    text = f"{rounded(value / size)} {unit}" if unit else f"{value:.6g}"
    return text if spread is None else f"{text} ± {float(f'{spread / size:.2g}'):g}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
