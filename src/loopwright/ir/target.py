"""The machine that a variant is made for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Gpu:
    """The `name` ends in its architecture. `threads` and `shared_bytes` are the most that one block may have."""

    name: str = ""
    warp: int = 32
    threads: int = 1024
    shared_bytes: int = 48 << 10


@dataclass(frozen=True, slots=True)
class Target:
    """Sizes are in bytes. `caches` lists the data caches that one core sees, nearest first.

    `hints` pairs "vector", "ivdep", "unroll" and "trips" with the Fortran compiler's directive for each, if it has one.
    `{}` stands for the number. "novector" is there if the compiler's vectoriser can change the answer.
    """

    vector_bytes: int = 16
    vector_registers: int = 16
    caches: tuple[int, ...] = (32 << 10, 512 << 10, 8 << 20)
    cache_line: int = 64
    threads: int = 1
    gpu: Gpu | None = None
    hints: tuple[tuple[str, str], ...] = (
        ("vector", "!GCC$ vector"),
        ("novector", "!GCC$ novector"),
        ("ivdep", "!GCC$ ivdep"),
        ("unroll", "!GCC$ unroll {}"),
    )
