import shlex
import shutil

import pytest
from support.checking import edit_code, store_first_guess
from support.launching import KERNEL, Build
from support.programs import need, oldest_python
from support.project import PRODUCT


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def exported(build):
    """The command for the script, once the store is gone and the project has moved."""
    build.run("loopwright store export -o ../deploy.py")
    shutil.rmtree(build.store)
    build.folder = build.folder.rename(build.folder.with_name("elsewhere"))
    return shlex.join([*oldest_python(), str(build.folder.parent / "deploy.py")])


def test_a_bare_python_builds_applies_and_tells_what_a_program_holds(build):
    build.tuned()
    build.tuned_fortran("src/sums.f90")
    build.write({"other/src/kernel.c": KERNEL, "other/src/step.h": build.read("src/step.h")})
    script = exported(build)
    assert build.sum(f"{script} cc gcc -MD -c src/kernel.c && gcc main.c kernel.o") == 103
    assert "deploy.py" in build.read("kernel.d")
    assert "src/kernel.c" in build.run(f"{script} which a.out")[0]
    assert build.sum(f"{script} cc {need('gfortran')} src/sums.f90 main.f90") == 103
    assert build.sum(f"{script} cc gcc main.c other/src/kernel.c") == 3
    assert build.sum(f"LOOPWRIGHT_OFF=kernel {script} cc gcc main.c src/kernel.c") == 3
    assert build.sum(f"{script} apply . -o ../copy && gcc main.c ../copy/src/kernel.c") == 103
    assert "+    sum = 100" in build.run(f"cd src && {script} apply kernel.c --patch")[0]
    assert "never changed" in build.run(f"{script} apply src/kernel.c -o src/step.h", status=2)[1]

    build.write({"src/step.h": build.read("src/step.h").replace("STEP 1", "STEP 2")})
    assert build.sum(f"{script} cc gcc main.c src/kernel.c") == 6
    assert "`STEP` changed" in build.run(f"{script} apply src/kernel.c --strict", status=1)[1]


def test_the_script_makes_a_checking_build(build):
    build.write({"product.c": PRODUCT})
    (file,) = store_first_guess(build.folder / "product.c")
    edit_code(file, " += ", " -= ")
    output, report = build.run(f"{exported(build)} cc --check gcc -O1 product.c && ./a.out")
    assert output == build.run("gcc -O1 product.c && ./a.out")[0]
    assert "wrong" in report.lower()


def test_an_export_needs_variants_and_replaces_no_source(build):
    assert "there is no variant in .loopwright" in build.run("loopwright store export", status=1)[1]
    build.tuned()
    build.tuned(on={"threads": 2}).write_text("<<<<<<< ours\n")
    assert "never changed" in build.run("loopwright store export -o src/kernel.c", status=2)[1]
    script, notes = build.run("loopwright store export")
    assert "holds a merge conflict" in notes
    assert str(build.folder.parent) not in script
