import signal
import subprocess
import sys

# It stands for a user's shell, whose tuner died between giving a child its output and giving it a session.
SHELL = """
import subprocess, sys
from loopwright.measure import sessions

with open(sys.argv[1], "wb") as log:
    child = subprocess.Popen(["sleep", "60"], stdout=log, start_new_session=sys.argv[2] == "True")
subprocess.run(sessions.killer(sys.argv[1]), start_new_session=True, check=True)
print(child.wait(5))
"""


def test_the_killer_ends_a_new_child_and_spares_the_users_session(tmp_path):
    for has_left in (False, True):
        command = [sys.executable, "-c", SHELL, str(tmp_path.resolve() / "log"), str(has_left)]
        shell = subprocess.run(command, start_new_session=True, capture_output=True, text=True, check=False)
        assert (shell.returncode, shell.stdout) == (0, f"{-signal.SIGKILL}\n"), shell.stderr
