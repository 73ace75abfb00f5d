"""How the runtimes pick, on a made-up clock. Each test holds the one in C and the one in Fortran to the same run."""

import subprocess
from pathlib import Path

import pytest
from support.checking import run
from support.programs import need

from loopwright.emit import printer_for
from loopwright.ir.region import Dialect, Form
from loopwright.measure.toolchain import find_toolchain

C = """
long size_of(long), atol(const char *);
void spend(long, long, long), tell(void);
int main(int argc, char **argv) {
    static LW_race race;
    for (long call = 0; call < atol(argv[1]); call++) {
        long size = size_of(call), version = LW_picked(race), began = 0, shape = LW_shape(0, size);
        if (version < 0)
            version = LW_next_up(race, "sweep/2", 3, shape, size), began = LW_now();
        spend(version, size, call);
        if (began)
            LW_clocked(race, "sweep/2", 15, 8, shape, size, version, began);
    }
    tell();
}
"""
FORTRAN = """
use lw_m_picking, only: lw__race, lw__picked, lw__shape, lw__next_up, lw__now, lw__clocked
interface
  integer(8) function size_of(call) bind(c)
    integer(8), value :: call
  end function
  subroutine spend(version, size, call) bind(c)
    integer(8), value :: version, size, call
  end subroutine
  subroutine tell() bind(c)
  end subroutine
end interface
type(lw__race), save :: race
integer(8) :: call, calls, size, version, began, shape
character(20) :: word
call get_command_argument(1, word)
read (word, *) calls
do call = 0, calls - 1
  size = size_of(call); version = lw__picked(race); began = 0; shape = lw__shape(0_8, size)
  if (version < 0) then
    version = lw__next_up(race, 'sweep/2', 3_8, shape, size); began = lw__now()
  end if
  call spend(version, size, call)
  if (began /= 0) call lw__clocked(race, 'sweep/2', 15_8, 8_8, shape, size, version, began)
end do
call tell()
end
"""


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    """Gives the version of the last call, how often each ran, and standard error."""
    folder, target = tmp_path_factory.mktemp("racing"), find_toolchain("gcc", ()).target
    subprocess.run(["gcc", "-O1", "-c", Path(__file__).with_name("world.c")], cwd=folder, check=True)
    builds = {
        "main.c": (C, Dialect(), ["gcc", "-fsanitize=undefined,bounds-strict", "-fno-sanitize-recover"]),
        "main.f90": (FORTRAN, Dialect(fortran=Form(False, 132, False, "lw_m")), [need("gfortran"), "-fcheck=all"]),
    }
    for name, (text, dialect, command) in builds.items():
        (folder / name).write_text("\n".join([*printer_for(dialect, target).helpers_for(text), text]))
        run(folder, *command, name, "world.o", "-o", f"{name}.exe")

    def race(scene, calls=20000, **variables):
        c, fortran = (run(folder, f"./{name}.exe", str(calls), SCENE=scene, **variables) for name in builds)
        assert (c.stdout, c.stderr) == (fortran.stdout, fortran.stderr)
        last, *runs = map(int, c.stdout.split())
        assert sum(runs) == calls
        return last, runs, c.stderr

    return race


@pytest.mark.parametrize("scene", ["steady", "alternating", "shrinking", "scattered"])
def test_the_fastest_is_picked_and_said_once(race, scene):
    last, runs, said = race(scene, LOOPWRIGHT_PICK_REPORT="1")
    assert last == 2
    assert runs[2] > 0.5 * sum(runs)
    assert said.startswith("loopwright: picked sweep/2=2 in call ")
    assert said.count("\n") == 1


def test_a_clear_loser_gets_three_turns_and_nothing_is_said_unasked(race):
    _, runs, said = race("steady")
    assert (runs[0], said) == (3, "")
    assert runs[3] < 9


def test_a_costly_loser_gets_one_turn_and_none_in_a_short_run(race):
    assert race("long", 100)[1][0] == 1
    assert race("long", 9)[1] == [0, 9, 0, 0]


def test_cold_starts_and_time_slices_seldom_mislead(race):
    assert [race("noisy", 2000, SEED=str(seed))[0] for seed in range(1, 41)].count(2) >= 38


def test_sizes_count_by_their_time_and_not_by_their_number(race):
    assert "picked sweep/2=2" in race("levels", LOOPWRIGHT_PICK_REPORT="1")[2]


def test_the_original_can_win(race):
    assert race("plain")[0] == 0


@pytest.mark.parametrize(("scene", "calls"), [("level", 200), ("tiny", 1000001), ("unknown", 1000001)])
def test_the_winner_stays_without_a_good_reason(race, scene, calls):
    assert "picked sweep/2=1" in race(scene, calls, LOOPWRIGHT_PICK_REPORT="1")[2]


@pytest.mark.parametrize(
    ("setting", "version"),
    [("0", 0), ("3", 3), ("sweep=3", 3), ("sweep/2=0", 0), ("1,sweep=3,other=0", 3), (",3,,sweep/1=0,swee=1,=1,", 3)],
)
def test_a_variable_fixes_the_version_from_the_first_call(race, setting, version):
    _, runs, said = race("steady", 100, LOOPWRIGHT_PICK=setting, LOOPWRIGHT_PICK_REPORT="1")
    assert (runs[version], said) == (100, f"loopwright: fixed sweep/2={version} in call 1\n")


@pytest.mark.parametrize("setting", ["4", "10", "fast", "sweep=", "sweep=-1", "%s%n"])
def test_a_bad_setting_is_named_and_gives_the_winner(race, setting):
    _, runs, said = race("steady", 100, LOOPWRIGHT_PICK=setting)
    assert (runs[1], said) == (100, "loopwright: LOOPWRIGHT_PICK names no version, so sweep/2=1 in call 1\n")


@pytest.mark.parametrize("setting", ["", "other=3", "sweeps=0"])
def test_a_setting_for_other_regions_changes_nothing(race, setting):
    assert race("steady", LOOPWRIGHT_PICK=setting) == race("steady")
