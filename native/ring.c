/*
 * The loads and the store by which seisin_linux/trace/ring.py shares a BPF ring with the kernel.
 * They need acquire and release ordering, which Python cannot express and arm64 does not give for
 * free. See Documentation/bpf/ringbuf.rst in the kernel's source. Nothing here uses libc.
 */

#define BUSY (1u << 31) /* in a record's length, while the kernel still writes the record */
#define HEADER 8

unsigned long ring_position(const unsigned long *position)
{
	return __atomic_load_n(position, __ATOMIC_ACQUIRE);
}

/* Gives the room before `value` back to the kernel, after all our reads of it. */
void ring_advance(unsigned long *position, unsigned long value)
{
	__atomic_store_n(position, value, __ATOMIC_RELEASE);
}

/* The size of the finished records at `data` that start within its first `limit` bytes. */
unsigned long ring_finished(const char *data, unsigned long limit)
{
	unsigned long size = 0;

	while (size < limit) {
		unsigned length = __atomic_load_n((const unsigned *)(data + size), __ATOMIC_ACQUIRE);

		if (length & BUSY)
			break;
		size += (HEADER + length + 7) & ~7ul;
	}
	return size;
}
