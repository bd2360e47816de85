"""Native code links wherever the process happens to have room."""

import subprocess
import sys

import pytest

# The only room near the top is one page. The next is 8 GiB below, out of a 32-bit offset's reach.
_LINK_IN_A_CROWDED_PROCESS = """
import ctypes, mmap
import llvmlite.binding as llvm
from p4fabric_engine.native.objects import link, object_file

IR = '''
@primes = constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
define i32 @prime(i64 %n) {
  %at = getelementptr [4 x i32], ptr @primes, i64 0, i64 %n
  %prime = load i32, ptr %at
  ret i32 %prime
}'''
image = object_file("a table", None, lambda: llvm.parse_assembly(IR), ["prime"])
first = link(image, ["prime"], {})

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
def reserve(size):
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    return libc.mmap(None, ctypes.c_size_t(size), 0, flags, -1, ctypes.c_long(0))

page, wall = reserve(mmap.PAGESIZE), reserve(8 << 30)
for bits in range(30, 11, -1):
    while reserve(1 << bits) > wall:
        pass
libc.munmap(ctypes.c_size_t(page), ctypes.c_size_t(mmap.PAGESIZE))
code = link(image, ["prime"], {})
print(ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)(code.addresses["prime"])(3))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="relies on where Linux maps memory")
def test_code_reaches_its_constants_when_free_memory_is_far_apart():
    command = [sys.executable, "-c", _LINK_IN_A_CROWDED_PROCESS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("7\n", "")
