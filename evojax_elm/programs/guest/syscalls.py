"""The system calls that a program may make: enough to compute and to import, and no others.

Resource limits alone would not do. Root is exempt from the one on processes, and shared memory
counts against none. The filter also keeps a program away from the server that forked it.
"""

import ctypes
import errno
import mmap
import struct
from collections.abc import Callable

_ALLOWED = """
    access brk clock_getres clock_gettime clock_nanosleep close exit exit_group faccessat faccessat2
    fcntl fstat futex getcwd getdents64 getegid geteuid getgid getpid getrandom getrusage gettid
    gettimeofday getuid lseek lstat madvise mprotect mremap munmap nanosleep newfstatat open openat
    pread64 read readlink readlinkat readv restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn
    sched_getaffinity sched_yield sigaltstack stat statx sysinfo time times uname write writev
"""
# From seccomp.h.
_ALLOW, _REFUSE, _MASKED_EQUAL = 0x7FFF0000, 0x00050000 | errno.EPERM, 7
_ONLY_PRIVATE = struct.pack("IIQQ", 3, _MASKED_EQUAL, mmap.MAP_SHARED, 0)  # Of mmap's flags.


def prepared_filter() -> Callable[[], None]:
    """A function that puts the calling process under the filter, for good."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context, allow = ctypes.c_void_p(seccomp.seccomp_init(_REFUSE)), ctypes.c_uint32(_ALLOW)
    for name in ("mmap", *_ALLOWED.split()):
        # A name that this architecture lacks resolves to a negative number.
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            conditions = (1, _ONLY_PRIVATE) if name == "mmap" else (0, None)
            _check(seccomp.seccomp_rule_add_array(context, allow, number, *conditions))
    return lambda: _check(seccomp.seccomp_load(context))


def _check(status: int) -> None:
    if status:
        raise OSError(-status, "libseccomp refused the filter")
