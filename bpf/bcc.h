/* The platform for BCC, on kernels without BTF: structs come from the kernel's own headers, and
 * maps are numbers that the loader replaces. It follows event.h and precedes trace.bpf.c. */

#include <linux/cred.h>
#include <linux/dcache.h>
#include <linux/fdtable.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/mount.h>
#include <linux/pid_namespace.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>

/* The start of fs/mount.h's struct, which no headers package ships. */
struct mount {
	struct hlist_node mnt_hash;
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

#undef READ
#define INLINE static inline __attribute__((always_inline))
#define PROGRAM(tracepoint) \
	__attribute__((section(".bpf.fn.on_" #tracepoint))) int on_##tracepoint(u64 *args)
#define FIELD(type, base, field) ((void *)(base) + __builtin_offsetof(struct type, field))
#define MAP(name) ((void *)bpf_pseudo_fd(1, name##_number))
/* BCC cannot pass a function to bpf_loop, so the verifier walks each turn: keep them few. */
#define REPEAT(times, step, context) \
	_Pragma("nounroll") for (u32 turn = 0; turn < (times) && !step(turn, context); turn++)
#define MAX_STEPS 256
#define MAX_WORDS 128

#ifdef __x86_64__
#define ON_X86 1
#define X86(regs, field) READ(pt_regs, regs, field)
#define ARM64(regs, field) 0
#else
#define ON_X86 0
#define X86(regs, field) 0
#define ARM64(regs, field) READ(pt_regs, regs, field)
#endif

#define PEEK(to, type, base, field) bpf_probe_read_kernel(&to, sizeof(to), FIELD(type, base, field))

INLINE void *this_task(void)
{
	return (void *)bpf_get_current_task();
}

/* Task storage needs BTF. A hash by process stands in, and is cleared as processes end. */
INLINE int give_tag(void *task, struct tag *tag)
{
	u32 process;

	PEEK(process, task_struct, task, tgid);
	return bpf_map_update_elem(MAP(tags), &process, tag, BPF_ANY) == 0;
}

/* The loader knows its child only by the number in its own pid namespace. */
INLINE int is_first(void *task, struct shared *shared)
{
	struct upid own;
	void *pid;
	u32 level, inode;

	PEEK(pid, task_struct, task, group_leader);
	PEEK(pid, task_struct, pid, thread_pid);
	PEEK(level, pid, pid, level);
	bpf_probe_read_kernel(&own, sizeof(own), FIELD(pid, pid, numbers) + level * sizeof(own));
	PEEK(inode, pid_namespace, own.ns, ns.inum);
	return own.nr == shared->first_pid && inode == shared->first_namespace;
}

INLINE struct tag *find_tag(void *task)
{
	u32 zero = 0, process;
	struct shared *shared = bpf_map_lookup_elem(MAP(shared), &zero);
	struct tag blank = {};

	if (shared && shared->first_pid && is_first(task, shared) && give_tag(task, &blank))
		shared->first_pid = 0;
	PEEK(process, task_struct, task, tgid);
	return bpf_map_lookup_elem(MAP(tags), &process);
}

PROGRAM(sched_process_exit)
{
	void *task = this_task(), *signal;
	u32 process, threads;

	if (!find_tag(task))
		return 0;
	PEEK(signal, task_struct, task, signal);
	PEEK(threads, signal_struct, signal, live);
	PEEK(process, task_struct, task, tgid);
	if (!threads)
		bpf_map_delete_elem(MAP(tags), &process);
	return 0;
}
