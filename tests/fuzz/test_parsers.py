"""Damaged input of each format that is parsed here gets a message, and no other exception.

LOOPWRIGHT_MUTATIONS sets how many damaged copies each sample gets.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from support.algebra import work_of
from support.locus import PRODUCT
from support.nests import Program

from loopwright import recipes
from loopwright.deploy.tokens import tokenize
from loopwright.ir.errors import LoopwrightError, Span
from loopwright.online import protocol
from loopwright.profile.taufiles import read_thread
from loopwright.recipes import Setup
from loopwright.recipes.orio import Annotated, as_python
from loopwright.recipes.orio.harness import harness
from loopwright.search import Invalid, first_guess
from loopwright.source import hints
from loopwright.steps.storage import with_private_scalars
from loopwright.tuning.dispatch import features
from loopwright.tuning.parameters.space import Parameters

EXAMPLES = Path(__file__).parents[2] / "examples"
MUTATIONS = int(os.environ.get("LOOPWRIGHT_MUTATIONS", "150"))
ODD = [
    "0",
    "-1",
    "9" * 30,
    "1e999",
    "0.5",
    "''",
    "[]",
    "()",
    "{}",
    "None",
    "True",
    "(" * 300,
    "\0",
    "\xff",
    "\n",
    "x",
    *"([{}]),;=*'\"#",
]
LOCUS = """CodeReg k { t = poweroftwo(8..32);
    { Pips.Tiling(loop="0", factor=[t, t]); } OR { Interchange(order="0,2,1"); }
    if (t > 8) { *Unroll(loop="0.0.0", factor=integer(2..4)); } for (n = 0; n < 2; n = n + 1) { print(n); } }"""
CHILL = """B = 4
known(n > 2)
permute([1,3,2])
tile(0, 2, B * 2, 1, counted)
split(0, 3, L3 < 4)
datacopy(0, 2, b)
unroll(0, 4, U)
"""
ORIO = """/*@ begin PerfTuning (
  def build { arg build_command = 'gcc @CFLAGS'; } let B = 4;
  def performance_params { param T[] = [B, 8]; param U[] = range(2, 5); constraint c = (T % U == 0); }
  def input_params { param N[] = [9]; } def input_vars { decl static double a[N][N] = random; }
) @*/
/*@ begin Loop ( transform Composite(tile = [('i', T, 'ii')], unrolljam = (['j'], [U]), permut = [[['ii'], 'j', 'i']],
  scalarreplace = (True, 'double'), arrcopy = [(False, 'a[i][j]', [T, T])], vector = (False, ['ivdep']))
  for (i = 0; i <= N-1; i++) for (j = 0; j <= N-1; j++) if (i > j) a[i][j] = 0; else { a[i][j] = 1; }
) @*/ /*@ end @*/ /*@ end @*/"""
TAU = """2 templated_functions_MULTI_TIME
# Name Calls Subrs Excl Incl ProfileCalls # <metadata><attribute><name>A</name><value>b</value></attribute></metadata>
"int main(void) C [{a.c} {30,1}-{44,1}]  " 1 4 200 9200 0 GROUP="TAU_DEFAULT"
"void f(int) C [{a.c} {8,1}-{20,1}]   [ <w> = <640> ]  " 3 0 8100 8100 0 GROUP="TAU_PARAM | TAU_USER"
0 aggregates
1 userevents
# eventname numevents max min mean sumsqr
"Rows" 4 480 120 390 705600
"""


def damaged(text, random):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(random.choice([1, 1, 2, 3])):
        at = random.randrange(len(tokens))
        new = random.choice(
            [[], [random.choice(tokens)], [random.choice(ODD)], [random.choice(ODD)], tokens[at : at + 2] * 2]
        )
        tokens[at : at + 1] = new or [""]
    return "".join(tokens[: random.randrange(len(tokens))] if random.random() < 0.03 else tokens)


def saved(folder, name, text):
    (folder / name).write_text(text, "latin-1")
    return folder / name


def applied(recipe, nest):
    first_guess(lambda choose: recipe.start(choose).apply(nest, choose))


def orio_in_fortran(text, folder, _):
    file = Annotated(saved(folder, "a.F90", text))
    harness(file, file.spec.inputs[0])


def orio(text, folder, nest):
    file = Annotated(saved(folder, "a.c", text))
    harness(file, file.spec.inputs[0]), as_python(file)
    applied(recipes.load(file.path), nest)


def online(text, *_):
    with suppress(protocol.Breach):
        protocol.read_parameter(protocol.words_of(text.encode("latin-1")))


def parameters(text, *_):
    *declared, required = text.split("\n")
    if space := Parameters.of(declared, [required], Setup(run="app {T} {U} {V}"), (), ()):
        first_guess(space.choose)


READERS = {
    "Locus": (LOCUS, lambda text, folder, nest: applied(recipes.load(saved(folder, "a.locus", text)), nest)),
    "CHiLL": (CHILL, lambda text, folder, nest: applied(recipes.load(saved(folder, "a.script", text)), nest)),
    "Orio": (ORIO, orio),
    "Orio in Fortran": (ORIO, orio_in_fortran),
    "MATLAB": ((EXAMPLES / "algebra/descent.m").read_text(), lambda text, folder, _: work_of(folder, text)),
    "Build to Order": ((EXAMPLES / "algebra/residual.m").read_text(), lambda text, folder, _: work_of(folder, text)),
    "TAU": (TAU, lambda text, folder, _: read_thread(saved(folder, "profile.0.0.0", text))),
    "hints": ("distinct(a, b) short(i, j)", lambda text, *_: hints.parse(text, Span("a.c", 1))),
    "features": ("m * n * 8 / cache2 + 1", lambda text, *_: features.check(text)),
    "parameters": ("T=1..8\nU=16,32,64\nV=a,b\nT * U <= 256 and V != 'b'", parameters),
    "online": ("integer block 8 1 64 2", online),
    "tokens": (ORIO + '\n#define A(x) "a\\"" \\\n R"(b)" // c', lambda text, *_: tokenize(text)),
}


@pytest.mark.parametrize("name", READERS)
def test_damaged_input_gets_a_message(tmp_path, name):
    (sample, read), random, refused = READERS[name], Random(1), 0
    label = "orio1" if name == "Orio" else "k"
    nest = with_private_scalars(Program(tmp_path, PRODUCT.replace("loop=k", f"loop={label}")).plan.nests[0])
    read(sample, tmp_path, nest)
    for _ in range(MUTATIONS):
        text = damaged(sample, random)
        try:
            read(text, tmp_path, nest)
        except (LoopwrightError, Invalid) as error:
            refused += 1
            assert str(error), text
        except Exception as error:
            raise AssertionError(f"{error!r} for {text!r}") from error
    assert refused or name in ("hints", "online", "tokens")
