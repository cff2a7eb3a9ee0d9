"""The memory that Python shares with the kernel, as bpf/event.h declares it."""

import struct

RECORD_EXIT = 1
RECORD_FILE = 2
RECORD_MOVE = 3
RECORD_NETWORK = 4
RECORD_ABSTRACT = 5
RECORD_SIGNAL = 6

CALL_PATH = 1
CALL_OPEN = 2
CALL_OPEN_HOW = 3
CALL_BIND = 4

MAX_CALLS = 512
NO_SLOT = 256
ANY_USER = -1

# pid, tid, access, flags, syscall, type, error, nested, comm
IDENTITY = struct.Struct("=IIIIIBBBx16s")
# The ring's own header with the record's length; then time, folded, slot and the identity.
ENTRY = struct.Struct(f"=I4xQQI4x{IDENTITY.size}s")
RING_HEADER = 8
# style, flags, dirfd, path, dirfd2, path2
CALL = struct.Struct("=6B")

# Offsets in struct shared.
SHARED_LOST = 0
SHARED_FOLDED = 8
SHARED_SEED = SHARED_FOLDED + 8 * NO_SLOT
SHARED_USER = SHARED_SEED + 8
SHARED_FIRST_PID = SHARED_USER + 4
SHARED_FIRST_NAMESPACE = SHARED_FIRST_PID + 4
SHARED_CALLS = SHARED_FIRST_NAMESPACE + 4

SHARED_BYTES = 5152
SCRATCH_BYTES = 29128
TAG_BYTES = 32
