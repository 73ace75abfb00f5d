"""Stands in for a compiler of another machine: standin.py SOCKET NAME ARGS... It is run as a script."""

import json
import os
import socket
import sys

if __name__ == "__main__":
    address, *command = sys.argv[1:]
    folder, name = os.path.split(address)
    with socket.socket(socket.AF_UNIX) as tuner:
        # A socket's path has room for about a hundred bytes.
        tuner.connect(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/{name}")
        tuner.sendall(json.dumps(command).encode() + b"\n")
        status, output, errors = json.loads(tuner.makefile("rb").read())
    sys.stdout.buffer.write(output.encode("latin-1"))
    sys.stderr.buffer.write(errors.encode("latin-1"))
    sys.exit(status)
