"""A project whose variants give another answer than the original, so that a run tells which of them was built."""

import os
import subprocess
import sys

from support.stores import TRACE, platform

from loopwright.deploy import Edit, Form
from loopwright.deploy.stamps import stamps_in
from loopwright.store import key_for, new_variant, save

LOOP = "for (int i = 0; i < n; i++)\n        sum += STEP;"
KERNEL = f"""\
#include <stdio.h>
#include "step.h"

int kernel(int n)
{{
    int sum = 0;
    {LOOP}
    printf("%s:%d %s %s\\n", __FILE__, __LINE__, __BASE_FILE__, header());
    return sum;
}}
"""
STEP = "#pragma once\n#define STEP 1\nstatic inline const char *header(void) { return __FILE__; }\n"
MAIN = '#include <stdio.h>\nint kernel(int n);\nint main(void) { printf("sum %d\\n", kernel(3)); }\n'
VARIANT = "{\n    sum = 100 + n * STEP;\n}"
THREADED = "{\n#ifdef _OPENMP\n#pragma omp parallel num_threads(2) reduction(+: sum)\n#endif\n    sum += 50;\n}"

FORTRAN_LOOP = "      do i = 1, n\n        total = total + step\n      end do"
FORTRAN_KERNEL = f"""\
      module sums
      contains
      pure integer function total(n)
      integer, intent(in) :: n
      integer :: i
      include 'step.inc'
      total = 0
{FORTRAN_LOOP}
      end function
      end module
"""
FORTRAN_MAIN = "      program main\n      use sums\n      print '(a,i0)', 'sum ', total(3)\n      end program\n"
FORTRAN_VARIANT = "      total = 100 + n * step"


class Build:
    def __init__(self, root):
        self.folder, self.scratch, self.store = root / "my project", root / "scratch", root / "my project/.loopwright"
        self.scratch.mkdir()
        program = root / "bin" / "loopwright"
        program.parent.mkdir()
        program.write_text(f"#!{sys.executable}\nfrom loopwright.cli import main\nmain()\n")
        program.chmod(0o755)
        unwanted = ("CC", "CXX", "FC", "MAKEFLAGS", "PYTHONDONTWRITEBYTECODE")
        own = {name: value for name, value in os.environ.items() if name not in unwanted}
        own["PYTHONPYCACHEPREFIX"] = str(root.parent / "bytecode")
        folders = {"TMPDIR": self.scratch, "XDG_CACHE_HOME": root / "cache", "CCACHE_DIR": root / "ccache"}
        self.environment = {**own, **folders, "PATH": f"{program.parent}:{os.environ['PATH']}", "LC_ALL": "C"}
        self.write({"src/kernel.c": KERNEL, "src/step.h": STEP, "main.c": MAIN})

    def use_installed_bytecode(self):
        """For commands that load large libraries, which would all be compiled again."""
        self.environment.update(PYTHONPYCACHEPREFIX="", PYTHONDONTWRITEBYTECODE="1")

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text.encode("latin-1"))

    def read(self, name):
        return (self.folder / name).read_bytes().decode("latin-1")

    def tuned(self, file="src/kernel.c", code=VARIANT, original=LOOP, *, name="kernel", on=(), tags=(), **fields):
        """Store a variant, and return its file. `on` changes the platform, and `fields` go to `new_variant`."""
        path, text = self.folder / file, self.read(file)
        key = key_for(self.store, path, name, 0, platform(**dict(on)), dict(tags))
        edit = Edit(text.index(original), text.index(original) + len(original), code)
        usual = {"helpers": (), "include_dirs": (), "symbols": (), "figures": {}, "reassociated": False}
        variant = new_variant(self.store, key, path, text, edit, trace=TRACE, recipe="by test", **{**usual, **fields})
        return save(self.store, variant)

    def tuned_fortran(self, file, compiler="gfortran 12", code=FORTRAN_VARIANT, text=FORTRAN_KERNEL, **fields):
        self.write({file: text, "src/step.inc": "      integer, parameter :: step = 1\n", "main.f90": FORTRAN_MAIN})
        form = Form(True) if file.lower().endswith(".f") else Form(False, 132)
        return self.tuned(file, code, FORTRAN_LOOP, on={"compiler": compiler}, form=form, **fields)

    def run(self, command, status=0):
        """Return standard output and standard error of a shell command, which may leave no scratch file."""
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        output, errors = done.stdout.decode("latin-1"), done.stderr.decode("latin-1")
        assert "Traceback" not in errors, errors
        assert done.returncode == status, output + errors
        assert not list(self.scratch.glob("loopwright*"))
        return output, errors

    def sum(self, command, program="./a.out"):
        """Build and run. It is 3 from the original, and 103 from the usual variant."""
        return int(self.run(f"{command} && {program}")[0].rpartition("sum ")[2])

    def regions_in(self, binary):
        return [stamp.region for stamp in stamps_in(self.folder / binary)]
