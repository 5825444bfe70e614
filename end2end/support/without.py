"""Runs a program as on a kernel that lacks one system call.

without.py setns|landlock PROGRAM [ARGUMENT...]
"""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS = {"setns": {"x86_64": 308, "aarch64": 268}[platform.machine()], "landlock": 444}
LOAD_NUMBER = 0x20
JUMP_IF_EQUAL = 0x15
RETURN = 0x06
FAIL_WITH = 0x0005_0000
ALLOW = 0x7FFF_0000
SET_SECCOMP = 22
FILTER_MODE = 2
SET_NO_NEW_PRIVILEGES = 38


def main() -> None:
    steps = [
        (LOAD_NUMBER, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, 1, NUMBERS[sys.argv[1]]),
        (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS),
        (RETURN, 0, 0, ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0) or libc.prctl(SET_SECCOMP, FILTER_MODE, program, 0, 0):
        sys.exit(os.strerror(ctypes.get_errno()))
    os.execv(sys.argv[2], sys.argv[2:])


main()
