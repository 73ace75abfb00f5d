import json
import subprocess
import sys

import pytest
from support.programs import need
from support.project import ANY_VARIANT_WINS, PRODUCT, REFUSED


def test_transform_keeps_the_answer_and_follows_its_seed(project):
    texts = [project.run("transform", "main.c", *flags)[0] for flags in ([], ["--sample", "3"], ["--sample", "3"])]
    assert texts[0] != PRODUCT and texts[1] == texts[2]
    project.run("transform", "main.c", "-o", "out.c")
    assert project.read("out.c") == texts[0]
    assert project.answer("out.c", "67") == project.answer("main.c", "67")


def test_set_fixes_a_choice_and_lists_what_is_on_offer(project):
    def choices(*flags):
        return {choice["name"]: choice for choice in project.regions("transform", "main.c", *flags)[0]["choices"]}

    name, choice = [(n, c) for n, c in choices().items() if type(c["value"]) is int and len(c["offered"]) > 1][-1]
    other = next(value for value in choice["offered"] if value != choice["value"])
    assert choices("--set", f"{name}={other}")[name]["value"] == other
    assert str(other) in project.run("transform", "main.c", "--set", f"{name}=77777", status=2)[1]
    assert name in project.run("transform", "main.c", "--set", "nothing=1", status=2)[1]


@pytest.mark.parametrize(("command", "reason"), [("transform", "puts"), ("apply", "no variant")])
def test_a_file_left_alone_comes_back_byte_for_byte(project, command, reason):
    text = "\xef\xbb\xbf/* caf\xe9 */\r\n" + REFUSED.replace("\n", "\r\n").rstrip()
    project.write(text)
    output, errors = project.run(command, "main.c")
    assert output == text and reason in errors
    assert json.loads(project.run(command, "main.c", "--json", "-o", "out.c")[0])["output"] == "out.c"
    assert project.read("out.c") == text


def test_explain_names_regions_and_refusals(project):
    assert len(project.regions("explain", "main.c")) == 1
    project.write(REFUSED)
    output, _ = project.run("explain", "main.c")
    assert "product" in output and "puts" in output


@pytest.mark.parametrize("command", ["transform", "apply"])
@pytest.mark.parametrize("output", ["./main.c", "soft.c", "hard.c"])
def test_the_output_may_not_be_the_input(project, command, output):
    (project.folder / "soft.c").symlink_to("main.c")
    (project.folder / "hard.c").hardlink_to(project.folder / "main.c")
    assert "input" in project.run(command, "main.c", "-o", output, status=2)[1]
    assert project.read("main.c") == PRODUCT


@pytest.mark.parametrize("command", ["transform", "apply"])
@pytest.mark.parametrize("output", ["outer.h", "deep/inner.h", "soft.h"])
def test_the_output_may_not_be_an_included_file(project, command, output):
    project.write('#include "outer.h"\n' + PRODUCT)
    project.write('#include "deep/inner.h"\n', "outer.h")
    project.write("#define UNUSED 1\n", "deep/inner.h")
    (project.folder / "soft.h").symlink_to("outer.h")
    before = project.read(output)
    assert "includes" in project.run(command, "main.c", "-o", output, status=2)[1]
    assert project.read(output) == before


def test_the_output_may_not_be_a_header_from_an_include_folder(project):
    project.write("#include <size.h>\n" + PRODUCT)
    project.write("#define UNUSED 1\n", "include/size.h")
    flags = ["--cflags", "-O2 -Iinclude"]
    project.run("transform", "main.c", *flags, "-o", "include/size.h", status=2)
    scoring = [word.replace("gcc ", "gcc -Iinclude ") for word in ANY_VARIANT_WINS]
    project.run("tune", "main.c", "--trials", "1", *flags, *scoring)
    project.run("apply", "main.c", "-o", "include/size.h", status=2)
    assert project.read("include/size.h") == "#define UNUSED 1\n"


def test_a_compiler_for_cpp_is_refused(project):
    (project.folder / "clang++").symlink_to(need("clang"))
    assert "as C++" in project.run("tune", "main.c", "--cc", "./clang++", status=1)[1]


def test_ctrl_c_while_the_program_loads_prints_nothing(project):
    project.write("import signal\nsignal.raise_signal(signal.SIGINT)\n", "typer.py")
    assert project.run("--version", status=130) == ("", "")


@pytest.mark.parametrize(
    ("flags", "directive"), [("-Iinclude -include config.h", ""), ("-isystem include", "#include <config.h>\n")]
)
def test_a_header_that_flags_bring_in_can_make_a_variant_stale(project, flags, directive):
    project.write(directive + PRODUCT.replace("double", "real"))
    project.write("typedef double real;\n", "include/config.h")
    scoring = [word.replace("gcc ", f"gcc {flags} ") for word in ANY_VARIANT_WINS]
    project.run("tune", "main.c", "--trials", "1", "--cflags", f"-O2 {flags}", *scoring)
    project.run("apply", "main.c", "--strict")
    project.run("apply", "main.c", "-o", "include/config.h", status=2)
    project.write("typedef float real;\n", "include/config.h")
    assert "`real` changed" in project.run("apply", "main.c", "--strict", status=1)[1]


def test_a_dash_is_standard_output(project):
    assert project.run("apply", "main.c", "-o", "-")[0] == PRODUCT
    assert not (project.folder / "-").exists()


def test_a_mistyped_marker_is_not_reported_as_a_file_without_loops(project):
    project.write(PRODUCT.replace("loop=", "lop="))
    errors = project.run("explain", "main.c")[1]
    assert "did you mean '#pragma loopwright loop=product'" in errors
    assert "main.c: no valid marker" in errors


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("tune absent.c", 1, "absent.c: no such file"),
        ("apply absent.c", 1, "absent.c"),
        ("explain .", 1, "not a plain file"),
        ("tune broken.c", 1, "broken.c:1"),
        ("transform broken.c -o out.c", 1, "broken.c:1"),
        ("tune main.c 100", 1, "arguments after --"),
        ("tune main.c --cflags=-c", 1, "before it links"),
        ("tune main.c --cflags=-lno_such_library", 1, "no_such_library"),
        ("tune failing.c", 1, "exited with status 3"),
        ("tune main.c --cc no-such-cc", 1, "not found"),
        ("tune main.c --cflags -fnonsense", 1, "-fnonsense"),
        ("tune main.c --store main.c/store", 1, "--store"),
        ("tune main.c --metric cost=(.*)", 1, "finds no number"),
        ("apply main.c -o absent/out.c", 1, "cannot write"),
        ("tune", 2, "FILE"),
        ("tune main.c ./main.c", 2, "twice"),
        ("tune main.c --region other", 2, "the regions are product"),
        ("tune main.c --budget soon", 2, "--budget"),
        ("tune main.c --budget 0s", 2, "--budget"),
        ("tune main.c --trials 0", 2, "--trials"),
        ("tune main.c --threads many", 2, "--threads"),
        ("tune main.c --strategy luck", 2, "random"),
        ("tune main.c --tag size", 2, "NAME=VALUE"),
        ("tune main.c --metric (", 2, "regular expression"),
        ("tune main.c --metric cost", 2, "group"),
        ("tune main.c --build make", 2, "--run"),
        ("tune main.c --cflags '", 2, "--cflags"),
    ],
)
def test_bad_input_gets_one_message(project, words, status, message):
    project.write("int main( {", "broken.c")
    project.write(PRODUCT.replace("return 0", "return 3"), "failing.c")
    output, errors = project.run(*words.split(), status=status)
    assert message in errors and not output
    assert not (project.folder / "out.c").exists()


def test_the_version_is_shown(project):
    assert project.run("--version")[0].startswith("loopwright 0.")


@pytest.mark.parametrize("words", [["--help"], ["apply", "main.c"]])
def test_quick_commands_load_nothing_heavy(project, words):
    command = [sys.executable, "-X", "importtime", "-m", "loopwright.cli", *words]
    imports = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded and loaded.isdisjoint({"numpy", "islpy", "clang", "sqlalchemy"})
