from loopwright.measure.toolchain import find_toolchain
from loopwright.report.deploying.makefiles import compiler_variables


def test_a_compiler_behind_a_computed_name_is_found(tmp_path):
    makefile = tmp_path / "Makefile"
    makefile.write_text("DRIVER_GNU = gcc\nDRIVER_INTEL = icx\napp:\n\t$(DRIVER_$(KIND)) main.c\n")
    assert compiler_variables(makefile, {"KIND": "GNU"}, {}, [find_toolchain("gcc", [])]) == {"DRIVER_GNU": "gcc"}
