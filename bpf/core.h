/* The platform for libbpf: all that trace.bpf.c needs of the kernel, with no system header.
 * libbpf moves each field to where the running kernel's BTF has it, so one object serves
 * every kernel, on x86-64 and arm64 alike. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#include "event.h"

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define PROGRAM(tracepoint) SEC("tp_btf/" #tracepoint) int on_##tracepoint(u64 *args)
#define FIELD(type, base, field) __builtin_preserve_access_index(&((struct type *)(base))->field)
#define HAS_FIELD(type, field) __builtin_preserve_field_info(((struct type *)0)->field, 2)
#define FIELD_SIZE(type, field) __builtin_preserve_field_info(((struct type *)0)->field, 1)
#define HAS_TYPE(type) __builtin_preserve_type_info(*(type *)0, 0)
#define REPEAT(times, step, context) bpf_loop(times, step, context, 0)
#define MAX_STEPS 8192
#define MAX_WORDS (TEXT_BYTES / 8 + 8)

char LICENSE[] SEC("license") = "Dual BSD/GPL"; /* the kernel lends its readers to no other kind */

static void *(*bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static u32 (*bpf_get_smp_processor_id)(void) = (void *)8;
static long (*bpf_get_current_comm)(void *to, u32 size) = (void *)16;
static long (*bpf_probe_read_user)(void *to, u32 size, const void *from) = (void *)112;
static long (*bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*bpf_probe_read_user_str)(void *to, u32 size, const void *from) = (void *)114;
static long (*bpf_probe_read_kernel_str)(void *to, u32 size, const void *from) = (void *)115;
static u64 (*bpf_ktime_get_boot_ns)(void) = (void *)125;
static long (*bpf_ringbuf_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;
static u64 (*bpf_ringbuf_query)(void *ring, u64 what) = (void *)134;
static void *(*bpf_task_storage_get)(void *map, void *task, void *value, u64 flags) = (void *)156;
static void *(*bpf_get_current_task_btf)(void) = (void *)158;
static void *(*bpf_task_pt_regs)(void *task) = (void *)175;
static long (*bpf_loop)(u32 times, void *step, void *context, u64 flags) = (void *)181;

struct qstr { u32 len; const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; };
struct fdtable { u32 max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path root, pwd; };
struct nameidata { struct qstr last; };
struct upid { int nr; void *ns; };
struct pid { u32 level; struct upid numbers[1]; };
struct cred { struct { u32 val; } uid, euid; };
struct task_struct {
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	const struct cred *cred;
	struct nameidata *nameidata;
	struct fs_struct *fs;
	struct files_struct *files;
};
/* Both machines' registers; those of the other one are never reached. */
struct pt_regs { u64 di, si, dx, r10, r8, orig_ax; u64 regs[31], orig_x0; int syscallno; };

struct sock { int unused; };
struct __kernel_sockaddr_storage { int unused; };
struct sockaddr_un { u16 sun_family; char sun_path[108]; };
struct unix_address { int len; struct sockaddr_un name[1]; };
struct unix_sock { struct unix_address *addr; };
struct landlock_hierarchy { struct landlock_hierarchy *parent; };
struct landlock_blockers { u32 access; };

/* Landlock's tracepoints as we read them. They are no stable interface, so each program checks. */
#define DENIAL void *, struct landlock_hierarchy *, _Bool, _Bool
typedef void (*btf_trace_landlock_deny_access_fs)(DENIAL, struct landlock_blockers *,
						  struct path *, char *);
typedef void (*btf_trace_landlock_deny_access_net)(DENIAL, struct landlock_blockers *, struct sock *,
						   u16, struct __kernel_sockaddr_storage *, int);
typedef void (*btf_trace_landlock_deny_scope_signal)(DENIAL, u64, struct task_struct *, int);
typedef void (*btf_trace_landlock_deny_scope_abstract_unix_socket)(DENIAL, u64, struct sock *);

/* No helper has this number: a program that can reach the call does not load. */
static void (*refuse_to_load)(void) = (void *)0xbad;
#define REQUIRE(condition) if (!(condition)) refuse_to_load()

#define NUMBER(name, value) int (*name)[value]
#define MAP(name) (&name##_map)

struct {
	NUMBER(type, 27); /* BPF_MAP_TYPE_RINGBUF; the loader sets its size */
} ring_map SEC(".maps");

struct {
	NUMBER(type, 2);          /* BPF_MAP_TYPE_ARRAY */
	NUMBER(map_flags, 0x400); /* BPF_F_MMAPABLE */
	NUMBER(max_entries, 1);
	NUMBER(key_size, 4);
	NUMBER(value_size, sizeof(struct shared));
} shared_map SEC(".maps");

struct {
	NUMBER(type, 6); /* BPF_MAP_TYPE_PERCPU_ARRAY */
	NUMBER(max_entries, 1);
	NUMBER(key_size, 4);
	NUMBER(value_size, sizeof(struct scratch));
} scratch_map SEC(".maps");

struct {
	NUMBER(type, 29);     /* BPF_MAP_TYPE_TASK_STORAGE */
	NUMBER(map_flags, 1); /* BPF_F_NO_PREALLOC */
	int *key;
	struct tag *value;
} tags_map SEC(".maps");

INLINE void *this_task(void)
{
	return bpf_get_current_task_btf();
}

INLINE struct tag *find_tag(void *task)
{
	return bpf_task_storage_get(MAP(tags), task, 0, 0);
}

INLINE int give_tag(void *task, struct tag *tag)
{
	return bpf_task_storage_get(MAP(tags), task, tag, 1 /* create */) != 0;
}

#define ON_X86 HAS_FIELD(pt_regs, orig_ax)
#define X86(regs, field) READ(pt_regs, regs, field)
#define ARM64(regs, field) READ(pt_regs, regs, field)
