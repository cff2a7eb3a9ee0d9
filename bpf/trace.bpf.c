/* Reports the denials of one run's tasks to a ring buffer.
 *
 * Files are watched at one of two places: Landlock's own tracepoints where the kernel has them,
 * else the exit of every system call. Paths are read here, as the process may be gone by the
 * time Python sees the record. */

#ifndef WITH_BCC
#include "core.h"
#endif

#define READ(type, base, field) ({                                              \
	const void *from = (const void *)(base);                                \
	__typeof__(((struct type *)0)->field) value;                            \
	bpf_probe_read_kernel((void *)&value, sizeof(value), FIELD(type, from, field)); \
	value; })
/* Keeps the compiler from dropping a bound that only the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
#define SAME(text, literal) ({                                            \
	u8 differs = 0;                                                   \
	_Pragma("unroll") for (u32 i = 0; i < sizeof(literal) - 1; i++)   \
		differs |= (text)[i] ^ (literal)[i];                      \
	OPAQUE(differs);                                                  \
	!differs; })

enum {
	WORKING_FOLDER = -100,  /* AT_FDCWD */
	ROOT_FOLDER = -101,
	TYPED_BYTES = 4096,     /* PATH_MAX */
	FOLDER_RIGHTS = 0x3ff0, /* LANDLOCK_ACCESS_FS_REMOVE_DIR up to _REFER: asked of the parent */
	RING_READ_TO = 2,       /* BPF_RB_CONS_POS */
	RING_WRITTEN_TO = 3,    /* BPF_RB_PROD_POS */
	IDENTITY = __builtin_offsetof(struct record, pid),
};

INLINE void *only_value(void *map)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

/* ---- The run's tasks ---- */

INLINE struct tag *tag_of(void *task)
{
	struct tag *tag = find_tag(task);

	/* The first task is still the reaper's child, and the reaper sees as the supervisor does. */
	if (tag && !tag->root) {
		void *reaper = READ(task_struct, task, real_parent);
		void *fs = READ(task_struct, reaper, fs), *pid = READ(task_struct, reaper, thread_pid);

		tag->root = (u64)READ(fs_struct, fs, root.dentry);
		tag->level = READ(pid, pid, level);
	}
	return tag;
}

PROGRAM(sched_process_fork)
{
	struct tag *parent = tag_of(this_task());
	struct shared *shared = only_value(MAP(shared));

	if (parent && shared) {
		struct tag tag = { .root = parent->root, .level = parent->level };

		if (!give_tag((void *)args[1], &tag))
			__sync_fetch_and_add(&shared->lost, 1);
	}
	return 0;
}

INLINE u32 number_of(void *task, struct tag *tag)
{
	void *pid = READ(task_struct, task, thread_pid);
	u32 number = 0;

	if (tag->level <= READ(pid, pid, level))
		bpf_probe_read_kernel(&number, sizeof(number),
				      (void *)FIELD(pid, pid, numbers) + tag->level * sizeof(struct upid));
	return number;
}

/* Fills in who was denied. False for a task that became another user, which a service must not show. */
INLINE int begin(struct record *record, u8 type, void *regs, struct tag *tag, struct shared *shared)
{
	void *task = this_task();
	const void *cred = READ(task_struct, task, cred);

	if (shared->user != (u32)ANY_USER &&
	    ((READ(cred, cred, uid.val) ^ shared->user) | (READ(cred, cred, euid.val) ^ shared->user)))
		return 0;
	__builtin_memset(record, 0, sizeof(*record));
	record->time = bpf_ktime_get_boot_ns();
	record->slot = NO_SLOT;
	record->type = type;
	record->pid = number_of(READ(task_struct, task, group_leader), tag);
	record->tid = number_of(task, tag);
	record->syscall = ON_X86 ? X86(regs, orig_ax) : ARM64(regs, syscallno);
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	return 1;
}

INLINE int send(void *record, u64 size, struct shared *shared)
{
	if (!bpf_ringbuf_output(MAP(ring), record, size, 0))
		return 1;
	__sync_fetch_and_add(&shared->lost, 1);
	return 0;
}

/* ---- Paths ---- */

/* Where the next piece of text goes. Once the text is full, pieces overwrite its last one. */
INLINE u64 text_end(struct scratch *s, u32 needed)
{
	u64 used = s->used;

	if (used + needed > TEXT_BYTES - 8)
		used = TEXT_BYTES - 8 - needed;
	OPAQUE(used);
	return used > TEXT_BYTES ? 0 : used;
}

/* One step from a dentry towards the root, as d_path takes it. */
INLINE long step_up(u32 turn, struct scratch **context)
{
	struct scratch *s = *context;
	void *dentry = (void *)s->dentry, *mount = (void *)s->mount, *parent;
	const void *name;
	u64 length, start;

	if (s->dentry == s->root)
		return s->arrived = 1;
	if (dentry == READ(mount, mount, mnt.mnt_root)) {
		s->dentry = (u64)READ(mount, mount, mnt_mountpoint);
		s->mount = (u64)READ(mount, mount, mnt_parent);
		if (s->mount == (u64)mount)
			return s->arrived = 1;
		return 0;
	}
	parent = READ(dentry, dentry, d_parent);
	if (parent == dentry)
		return s->detached = 1;
	length = READ(dentry, dentry, d_name.len) & (NAME_BYTES - 1);
	if (s->path_start < length + 8)
		return 1;
	start = (s->path_start - length - 1) & (PATH_BYTES - 1);
	s->path[start] = '/';
	name = READ(dentry, dentry, d_name.name);
	OPAQUE(length); /* the verifier of Linux 6.12 forgets its bound at the comparison above */
	bpf_probe_read_kernel(s->path + start + 1, length & (NAME_BYTES - 1), name);
	s->path_start = start;
	s->dentry = (u64)parent;
	return 0;
}

/* Appends a struct path. The root is the empty text; a path too deep to tell starts with "/...". */
INLINE void add_path(struct scratch *s, const void *path)
{
	struct scratch *context = s;
	u64 start, length, end;

	s->dentry = (u64)READ(path, path, dentry);
	s->mount = (u64)READ(path, path, mnt) - (u64)FIELD(mount, 0, mnt);
	s->path_start = PATH_BYTES - 1;
	s->path[PATH_BYTES - 1] = 0;
	s->arrived = 0;
	REPEAT(MAX_STEPS, step_up, &context);
	if (!s->arrived) {
		s->path_start -= 4;
		__builtin_memcpy(s->path + (s->path_start & (PATH_BYTES - 1)), "/...", 4);
	}
	start = s->path_start & (PATH_BYTES - 1);
	length = PATH_BYTES - start;
	end = text_end(s, length);
	bpf_probe_read_kernel(s->text + end, length, (void *)s->path + start);
	s->used = end + length;
}

INLINE void add_typed(struct scratch *s, u64 address, u32 limit)
{
	u64 end = text_end(s, limit);
	long length = bpf_probe_read_user_str(s->text + end, limit, (void *)address);

	s->used = end + (length > 0 ? length : 1); /* a failed read leaves zeros */
}

INLINE void add_argument(struct scratch *s, struct call *call, u8 path)
{
	u64 address = s->args[path & 7] + s->skip, limit = TYPED_BYTES;

	if (call->style == CALL_BIND) { /* sun_path need not end in a NUL */
		address += 2;
		limit = (s->args[3] - 2 - s->skip) & 127;
		OPAQUE(limit);
		limit += 1;
	}
	add_typed(s, address, limit);
}

/* /proc/self/fd/N/name means `name` in descriptor N, which only this moment can resolve. */
INLINE void choose_base(struct scratch *s, u64 address)
{
	char *typed = s->path;
	u32 skip, number = 0, digits = 0, going = 1;

	bpf_probe_read_user_str(typed, 32, (void *)address);
	if (typed[0] != '/')
		return;
	s->dirfd = ROOT_FOLDER;
	if (SAME(typed, "/proc/self/cwd/")) {
		s->dirfd = WORKING_FOLDER;
		s->skip = 15;
		return;
	}
	skip = SAME(typed, "/proc/self/fd/") ? 14 : SAME(typed, "/dev/fd/") ? 8 : 0;
	if (!skip)
		return;
#pragma unroll
	for (u32 i = 0; i < 7; i++) { /* without branches, which the verifier would multiply */
		u64 digit = (u8)(typed[skip + i] - '0');

		going &= (digit - 10) >> 63;
		OPAQUE(going);
		number += going * (number * 9 + digit);
		digits += going;
	}
	s->dirfd = number;
	s->skip = skip + digits;
}

INLINE const void *base_folder(int dirfd)
{
	void *task = this_task(), *fs = READ(task_struct, task, fs), *table, *file = 0;

	if (dirfd == WORKING_FOLDER)
		return FIELD(fs_struct, fs, pwd);
	if (dirfd == ROOT_FOLDER)
		return FIELD(fs_struct, fs, root);
	table = READ(task_struct, task, files);
	table = READ(files_struct, table, fdt);
	if ((u32)dirfd < READ(fdtable, table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), READ(fdtable, table, fd) + (u32)dirfd);
	return FIELD(file, file, f_path);
}

/* Appends one path argument: the folder that it starts from, then its text. */
INLINE void add_side(struct scratch *s, struct call *call, u8 dirfd, u8 path)
{
	s->dirfd = dirfd ? s->args[dirfd & 7] : WORKING_FOLDER;
	s->skip = 0;
	choose_base(s, s->args[path & 7] + (call->style == CALL_BIND ? 2 : 0));
	add_path(s, base_folder(s->dirfd));
	add_argument(s, call, path);
}

/* ---- File records ---- */

INLINE struct call *read_call(struct scratch *s, void *regs, struct tag *tag, struct shared *shared)
{
	u64 number = s->record.syscall;
	struct call *call;

	s->args[1] = ON_X86 ? X86(regs, di) : ARM64(regs, orig_x0);
	s->args[2] = ON_X86 ? X86(regs, si) : ARM64(regs, regs[1]);
	s->args[3] = ON_X86 ? X86(regs, dx) : ARM64(regs, regs[2]);
	s->args[4] = ON_X86 ? X86(regs, r10) : ARM64(regs, regs[3]);
	s->args[5] = ON_X86 ? X86(regs, r8) : ARM64(regs, regs[4]);
	s->root = tag->root;
	s->used = s->skip = s->detached = 0;
	if (number >= MAX_CALLS)
		number = MAX_CALLS - 1;
	OPAQUE(number);
	call = &shared->calls[number & (MAX_CALLS - 1)];
	s->record.flags = s->args[call->flags & 7];
	if (call->style == CALL_OPEN_HOW)
		bpf_probe_read_user(&s->record.flags, 4, (void *)s->args[call->flags & 7]);
	return call;
}

INLINE long mix_word(u32 turn, struct scratch **context)
{
	struct scratch *s = *context;
	u64 offset = IDENTITY + (u64)turn * 8, digest;

	OPAQUE(offset);
	if (offset >= sizeof(struct record) + TEXT_BYTES || offset >= sizeof(struct record) + s->used)
		return 1;
	digest = (s->digest ^ *(u64 *)((void *)s + offset)) * 0x9e3779b97f4a7c15;
	digest = (digest ^ digest >> 29) * 0xbf58476d1ce4e5b9;
	s->digest = digest ^ digest >> 32;
	return 0;
}

/* A digest of the record so far. The secret seed keeps an agent from choosing names that collide. */
INLINE u64 digest_of(struct scratch *s, struct shared *shared)
{
	struct scratch *context = s;

	bpf_probe_read_kernel(s->text + text_end(s, 0), 8, 0); /* fails, and so pads with zeros */
	s->digest = s->used < (MAX_WORDS - 8) * 8 ? shared->seed : s->record.time;
	REPEAT(MAX_WORDS, mix_word, &context);
	return s->digest;
}

/* Sends the record, or counts it if this CPU's latest record is the same and is still unread.
 * So a first denial is never held back, and a retry loop takes no room while the reader is busy. */
INLINE void send_or_fold(struct scratch *s, struct shared *shared)
{
	u64 slot = bpf_get_smp_processor_id(), digest = digest_of(s, shared), position;

	OPAQUE(slot);
	if (slot < NO_SLOT) {
		if (digest == s->last_digest &&
		    bpf_ringbuf_query(MAP(ring), RING_READ_TO) <= s->last_position) {
			shared->folded[slot]++;
			return;
		}
		s->record.slot = slot;
		s->record.folded = shared->folded[slot];
	}
	position = bpf_ringbuf_query(MAP(ring), RING_WRITTEN_TO);
	if (send(s, sizeof(struct record) + text_end(s, 0), shared)) {
		s->last_digest = digest;
		s->last_position = position;
	}
}

/* ---- Attach point: the exit of every system call on the machine, so the first test is cheap ---- */

PROGRAM(sys_exit)
{
	long result = args[1];
	void *regs = (void *)args[0];
	struct shared *shared;
	struct scratch *s;
	struct call *call;
	struct tag *tag;

	if (result != -13 /* EACCES */ && result != -18 /* EXDEV */)
		return 0;
	tag = tag_of(this_task());
	shared = only_value(MAP(shared));
	s = only_value(MAP(scratch));
	if (!tag || !shared || !s || !begin(&s->record, RECORD_EXIT, regs, tag, shared))
		return 0;
	s->record.error = -result;
	call = read_call(s, regs, tag, shared);
	if (call->style == CALL_OTHER || (s->record.error == 18 && !call->path2))
		return 0;
	if (call->style == CALL_BIND) {
		bpf_probe_read_user(s->path, 3, (void *)s->args[2]);
		if (s->path[0] != 1 /* AF_UNIX */ || !s->path[2])
			return 0;
	}
	add_side(s, call, call->dirfd, call->path);
	if (call->path2)
		add_side(s, call, call->dirfd2, call->path2);
	if (!s->detached) /* a pipe or the like, which Landlock never denies */
		send_or_fold(s, shared);
	return 0;
}

/* ---- Attach point: Landlock's tracepoints, which cost other calls nothing ---- */

#ifndef WITH_BCC

/* A rename or link that both folders refuse comes twice: the same call, with another folder. */
INLINE int is_second_side(struct scratch *s, void *path, struct tag *tag, struct shared *shared)
{
	u64 digest = digest_of(s, shared), folder = (u64)READ(path, path, dentry);
	int second = digest == tag->move && folder != tag->move_folder;

	tag->move = second ? 0 : digest;
	tag->move_folder = folder;
	return second;
}

/* Through a dangling symlink an open makes another name than was typed; the lookup still has it. */
INLINE void add_opened_name(struct scratch *s)
{
	void *lookup = READ(task_struct, this_task(), nameidata);
	u64 end = text_end(s, NAME_BYTES);
	long length = bpf_probe_read_kernel_str(s->text + end, NAME_BYTES,
						READ(nameidata, lookup, last.name));

	s->used = end + (length > 0 ? length : 1);
}

PROGRAM(landlock_deny_access_fs)
{
	void *task = this_task(), *regs = bpf_task_pt_regs(task), *path = (void *)args[4];
	struct shared *shared = only_value(MAP(shared));
	struct scratch *s = only_value(MAP(scratch));
	struct tag *tag = tag_of(task);
	struct call *call;

	REQUIRE(HAS_TYPE(btf_trace_landlock_deny_access_fs));
	REQUIRE(FIELD_SIZE(landlock_blockers, access) == 4);
	if (!tag || !shared || !s || !begin(&s->record, RECORD_FILE, regs, tag, shared))
		return 0;
	call = read_call(s, regs, tag, shared);
	if (call->path2) {
		s->record.type = RECORD_MOVE;
		add_side(s, call, call->dirfd, call->path);
		add_side(s, call, call->dirfd2, call->path2);
		if (is_second_side(s, path, tag, shared))
			return 0;
	}
	s->record.access = READ(landlock_blockers, args[3], access);
	s->record.nested = READ(landlock_hierarchy, args[0], parent) != 0;
	add_path(s, path);
	if (s->record.type == RECORD_FILE && s->record.access & FOLDER_RIGHTS) {
		if (call->style == CALL_OPEN || call->style == CALL_OPEN_HOW)
			add_opened_name(s);
		else
			add_argument(s, call, call->path);
	}
	send_or_fold(s, shared);
	return 0;
}

struct small_record {
	struct record record;
	char text[128];
};

INLINE int send_small(u8 type, u32 access, struct small_record *small, u64 length, struct tag *tag)
{
	struct shared *shared = only_value(MAP(shared));

	if (!shared || !begin(&small->record, type, bpf_task_pt_regs(this_task()), tag, shared))
		return 0;
	small->record.access = access;
	send(small, sizeof(struct record) + length, shared);
	return 0;
}

PROGRAM(landlock_deny_access_net)
{
	struct tag *tag = tag_of(this_task());
	struct small_record small = {};

	REQUIRE(HAS_TYPE(btf_trace_landlock_deny_access_net));
	if (!tag)
		return 0;
	bpf_probe_read_kernel(small.text, 24, (void *)args[6]); /* up to the end of sin6_addr */
	if (!*(u16 *)small.text) /* AF_UNSPEC stands for the socket's own family */
		*(u16 *)small.text = args[5];
	return send_small(RECORD_NETWORK, READ(landlock_blockers, args[3], access), &small, 24, tag);
}

PROGRAM(landlock_deny_scope_abstract_unix_socket)
{
	struct tag *tag = tag_of(this_task());
	struct small_record small = {};
	void *address;
	u64 length;

	REQUIRE(HAS_TYPE(btf_trace_landlock_deny_scope_abstract_unix_socket));
	if (!tag)
		return 0;
	address = READ(unix_sock, args[4], addr);
	length = (READ(unix_address, address, len) - 3) & 127; /* less the family and the NUL */
	bpf_probe_read_kernel(small.text, length, (void *)FIELD(unix_address, address, name) + 3);
	return send_small(RECORD_ABSTRACT, 0, &small, length, tag);
}

/* kill(2) with signal 0 only asks whether a process lives. To 0 or -1, it means whoever it may. */
INLINE int is_harmless_kill(void *regs)
{
	int number = ON_X86 ? X86(regs, orig_ax) : ARM64(regs, syscallno);
	int pid = ON_X86 ? X86(regs, di) : ARM64(regs, orig_x0);
	int signal = ON_X86 ? X86(regs, si) : ARM64(regs, regs[1]);

	return number == (ON_X86 ? 62 : 129) && (signal == 0 || pid == 0 || pid == -1);
}

PROGRAM(landlock_deny_scope_signal)
{
	struct tag *tag = tag_of(this_task());
	struct small_record small = {};

	REQUIRE(HAS_TYPE(btf_trace_landlock_deny_scope_signal));
	if (!tag || is_harmless_kill(bpf_task_pt_regs(this_task())))
		return 0;
	*(u32 *)small.text = number_of(READ(task_struct, args[4], group_leader), tag);
	return send_small(RECORD_SIGNAL, 0, &small, 4, tag);
}

#endif
