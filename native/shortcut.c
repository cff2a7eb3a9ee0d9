/*
 * The broker's shortcut: a second, smaller broker, in C, for the most frequent calls.
 *
 * It is part of the trusted core. It opens, makes, links, renames and removes files, and changes
 * their modes, owners and times, with the supervisor's rights and outside Landlock. A bug here can
 * write what the policy denies.
 *
 * It does not read the policy. Python (broker/shortcut.py) tells it of whole folders, and it decides
 * by the folder that a call's path resolves to:
 *
 *   the floor covers the folder             it continues the call, and Landlock allows it
 *   the role may write all of the folder    it does the call itself
 *   the role may write none of it           while eBPF watches, it continues repeated opens, and
 *                                           Landlock denies them
 *
 * It passes every other call to Python, which alone denies and reports: also one with a symlink on
 * the way, a protected name, or a file that is not regular. It runs on the broker's one thread and
 * keeps the same rules: copy the arguments once, act on descriptors, and first confirm that the
 * caller still waits. SEISIN_SHORTCUT=0 switches it off, and no outcome may differ.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "write_hook.h"

/* What is known of a path and all below it. Mirrored in broker/shortcut.py. */
enum { FLOOR_READS = 1, FLOOR_WRITES = 2, ALL_WRITABLE = 4, SYSTEM = 8, FLOOR_MOVES = 16 };

/* An outcome is one of these, a result, or -errno. */
enum { PASS = INT_MIN, CONTINUE, ANSWERED };

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

#define MAX_KNOWN 512
#define HANDLE (O_PATH | O_CLOEXEC)

static struct known {
	char *path;
	size_t size;
	int flags;
	dev_t dev; /* of the inode that holds the floor's rule */
	ino_t ino;
} known[MAX_KNOWN];
static int known_count;

/* A folder in which the policy and the floor deny every write, while eBPF reports. */
static struct { char path[PATH_MAX]; dev_t dev; ino_t ino; int turns; } shut;

static int listener, own_fds = -1;
static bool may_serve = true;
static struct seccomp_notif *call;
static char *real; /* the last path that was resolved; Python learns from it */

/* For an open that is passed on: its folder, which Python then owns, or -1, and its last name. */
static struct entry { int folder; char name[NAME_MAX + 1]; } *passed;

/* The last caller's /proc entries. If its tid is reused they fail, and never name the new task. */
static struct { unsigned int tid; int folder, status; } caller = { 0, -1, -1 };
static char caller_status[512]; /* its start */

/* Descriptors that are closed before the call is answered. */
static int held[8], held_count;

void shortcut_learn(const char *path, int flags, unsigned long dev, unsigned long ino)
{
	char *copy = known_count < MAX_KNOWN ? strdup(path) : NULL;

	if (copy)
		known[known_count++] = (struct known){ copy, strlen(copy), flags, dev, ino };
}

/* Names that are protected at any depth, as "/.claude/.envrc/". Python judges a path with one. */
static const char *protected_names = "/";

/* One of these, as ".env/.pem/", is in each path that a pattern hides. Python judges those too. */
static const char *hiding_words = "";

/* The caller keeps both alive. */
void shortcut_set_names(const char *names, const char *words)
{
	protected_names = names;
	hiding_words = words;
}

static bool may_be_hidden(const char *path)
{
	for (const char *word = hiding_words, *end; (end = strchr(word, '/')); word = end + 1)
		if (memmem(path, strlen(path), word, end - word))
			return true;
	return false;
}

static bool has_protected_name(const char *path)
{
	for (const char *end; *path; path = end + (*end == '/')) {
		size_t size = (end = strchrnul(path, '/')) - path;

		for (const char *at = protected_names; size && at[1]; at = strchr(at + 1, '/'))
			if (at[1] == path[0] && !strncmp(at + 1, path, size) && at[size + 1] == '/')
				return true;
	}
	return false;
}

/* This holds for only `turns` calls, so that Python soon notices if the tracer has stopped. */
void shortcut_leave_to_landlock(const char *path, int turns, unsigned long dev, unsigned long ino)
{
	snprintf(shut.path, sizeof(shut.path), "%s", path);
	shut.dev = dev;
	shut.ino = ino;
	shut.turns = turns;
}

void shortcut_stop_serving(void)
{
	may_serve = false;
}

static write_hook *hook;

void shortcut_set_hook(write_hook *function)
{
	hook = function;
}

/* Comes before each write that is continued or done here, to `name` in `folder`, at `real`. */
static void tell_hook(int folder, const char *name, enum effect effect)
{
	if (hook)
		hook(real, folder, name, effect, NULL);
}

static int continue_write(int folder, const char *name, enum effect effect)
{
	tell_hook(folder, name, effect);
	return CONTINUE;
}

static bool is_known(const char *path, int flag)
{
	size_t size = strlen(path);
	struct stat now;

	if (flag != SYSTEM && may_be_hidden(path))
		return false;
	for (struct known *k = known; k < known + known_count; k++) {
		if (!(k->flags & flag) || k->size > size || memcmp(k->path, path, k->size))
			continue;
		if (path[k->size] != '/' && path[k->size] != '\0')
			continue;
		/* From the folder's own name on, which may begin a name such as .github/hooks. */
		if (flag & (FLOOR_WRITES | FLOOR_MOVES | ALL_WRITABLE) &&
		    has_protected_name(memrchr(path, '/', k->size) ?: path))
			continue;
		if (flag == ALL_WRITABLE || flag == SYSTEM)
			return true;
		/* A folder that was replaced has lost its rule. */
		return !lstat(k->path, &now) && now.st_dev == k->dev && now.st_ino == k->ino;
	}
	return false;
}

static bool is_left_to_landlock(int folder)
{
	struct stat now;

	return shut.turns > 0 && !strcmp(real, shut.path) && !fstat(folder, &now) &&
	       now.st_dev == shut.dev && now.st_ino == shut.ino && shut.turns--;
}

static int hold(int fd)
{
	if (fd >= 0)
		held[held_count++] = fd;
	return fd;
}

static int outcome(long result)
{
	return result < 0 ? -errno : (int)result;
}

static bool copy_in(void *to, __u64 from, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)from, size };

	return process_vm_readv(call->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool copy_path(char *to, __u64 from)
{
	for (size_t got = 0, size; got < PATH_MAX; got += size) {
		size = 256 - (from + got) % 256; /* never across a page, which may not be mapped */
		if (size > PATH_MAX - got)
			size = PATH_MAX - got;
		if (!copy_in(to + got, from + got, size))
			return false;
		if (memchr(to + got, '\0', size))
			return to[0] != '\0';
	}
	return false;
}

static void forget_caller(void)
{
	close(caller.folder);
	close(caller.status);
	caller.tid = 0;
	caller.folder = caller.status = -1;
}

static int open_in_caller(const char *name, int flags)
{
	char path[32];
	int fd;

	if (caller.tid != call->pid) {
		forget_caller();
		snprintf(path, sizeof(path), "/proc/%u", call->pid);
		caller.folder = open(path, HANDLE);
		caller.tid = call->pid;
	}
	fd = openat(caller.folder, name, flags);
	if (fd < 0)
		forget_caller();
	return fd;
}

static int open_descriptor(int fd)
{
	char name[32] = "cwd";

	if (fd != AT_FDCWD)
		snprintf(name, sizeof(name), "fd/%d", fd);
	return hold(open_in_caller(name, HANDLE));
}

static bool take_umask(void)
{
	char *field;

	if (caller.tid != call->pid || caller.status < 0) {
		int status = open_in_caller("status", O_RDONLY | O_CLOEXEC);

		caller.status = status;
	}
	if (pread(caller.status, caller_status, sizeof(caller_status) - 1, 0) <= 0 ||
	    !(field = strstr(caller_status, "\nUmask:\t"))) {
		forget_caller();
		return false;
	}
	umask(strtol(field + 8, NULL, 8));
	return true;
}

/* After take_umask: the caller's table is below its limit. If not, Python counts descriptors. */
static bool has_room(void)
{
	const char *field = strstr(caller_status, "\nFDSize:\t");
	struct rlimit limit;

	return field && !prlimit(call->pid, RLIMIT_NOFILE, NULL, &limit) &&
	       strtoul(field + 9, NULL, 10) < limit.rlim_cur;
}

static bool find_real_path(int fd)
{
	char name[16];
	ssize_t size;

	snprintf(name, sizeof(name), "%d", fd);
	size = readlinkat(own_fds, name, real, PATH_MAX);
	real[size > 0 && size < PATH_MAX ? size : 0] = '\0';
	return real[0] == '/';
}

/* With no symlink on the way, the path means to us what it means to the caller. */
static int resolve(int dirfd, const char *path, int flags)
{
	struct open_how how = { .flags = HANDLE | flags, .resolve = RESOLVE_NO_SYMLINKS };
	int fd = path[0] == '/' ? AT_FDCWD : open_descriptor(dirfd);

	if (fd == -1)
		return PASS;
	if (path[0])
		fd = hold(syscall(SYS_openat2, fd, path, &how, sizeof(how)));
	if (fd < 0)
		return errno == ENOENT ? CONTINUE : PASS;
	return find_real_path(fd) ? fd : PASS;
}

/* Returns the folder, whose path is then in `real`, and the last name. */
static int resolve_entry(int dirfd, __u64 address, char *path, char **name)
{
	char *slash;

	if (!copy_path(path, address))
		return PASS;
	slash = strrchr(path, '/');
	*name = slash ? slash + 1 : path;
	if (slash == path || !**name || !strcmp(*name, ".") || !strcmp(*name, ".."))
		return PASS;
	if (has_protected_name(*name) || may_be_hidden(*name))
		return PASS;
	if (slash)
		*slash = '\0';
	return resolve(dirfd, slash ? path : "", O_DIRECTORY);
}

/* The last checks before an act: `path` is all writable and leads to `fd`, and the caller waits. */
static bool may_act_on(int fd, const char *path)
{
	struct stat held_file, named;

	return is_known(path, ALL_WRITABLE) && !fstat(fd, &held_file) && !lstat(path, &named) &&
	       held_file.st_dev == named.st_dev && held_file.st_ino == named.st_ino &&
	       !ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id);
}

static int open_for_reading(int dirfd, __u64 address)
{
	char path[PATH_MAX];
	int fd;

	if (!copy_path(path, address))
		return PASS;
	if (is_known(path, SYSTEM) && !strstr(path, "/../"))
		return CONTINUE;
	fd = resolve(dirfd, path, 0);
	if (fd < 0)
		return fd;
	return is_known(real, FLOOR_READS) ? CONTINUE : PASS;
}

/* Spares Python a second copy and walk. `folder` is the descriptor that was held last. */
static int pass_entry(int folder, const char *name)
{
	if (strlen(name) <= NAME_MAX) {
		strcpy(passed->name, name);
		passed->folder = folder;
		held_count--;
	}
	return PASS;
}

static int on_open(int dirfd, __u64 address, int flags, mode_t mode)
{
	struct seccomp_notif_addfd add = { .id = call->id, .newfd_flags = flags & O_CLOEXEC };
	int access = flags & O_ACCMODE, folder, fd;
	char path[PATH_MAX], *name;
	struct stat file;
	bool exists;

	if (access == O_RDONLY && !(flags & (O_CREAT | O_TRUNC)))
		return open_for_reading(dirfd, address);
	if ((access != O_WRONLY && access != O_RDWR) || flags & O_DIRECTORY)
		return PASS;
	folder = resolve_entry(dirfd, address, path, &name);
	if (folder < 0)
		return PASS;
	if (!strcmp(real, "/dev") && !strcmp(name, "null"))
		return CONTINUE;
	exists = !fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW);
	if (exists && !S_ISREG(file.st_mode))
		return PASS;
	if (is_known(real, FLOOR_WRITES))
		return continue_write(folder, name, EFFECT_CONTENT);
	if (is_left_to_landlock(folder))
		return CONTINUE;
	if (!may_serve || !is_known(real, ALL_WRITABLE) ||
	    (flags & (O_CREAT | O_TRUNC) && !(take_umask() && has_room())) ||
	    !may_act_on(folder, real))
		return pass_entry(folder, name);
	tell_hook(folder, name, EFFECT_CONTENT);
	/* Never follow a link and never wait, whatever has taken the name meanwhile. */
	fd = hold(openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
			 mode & 07777));
	if (fd < 0 || fcntl(fd, F_SETFL, flags))
		return -errno;
	/*
	 * To answer with the handover saves a round trip, but our copy is then still open when the
	 * caller goes on, and a file that is open for writing cannot be run. A new file with no
	 * execute bit needs a chmod first, and we close our copy before we receive that.
	 */
	add.flags = exists || mode & 0111 ? 0 : SECCOMP_ADDFD_FLAG_SEND;
	add.srcfd = fd;
	fd = outcome(ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &add));
	return add.flags && fd >= 0 ? ANSWERED : fd;
}

static int on_mkdir(int dirfd, __u64 address, mode_t mode)
{
	char path[PATH_MAX], *name;
	int folder = resolve_entry(dirfd, address, path, &name);

	if (folder < 0)
		return PASS;
	if (is_known(real, FLOOR_WRITES))
		return continue_write(folder, name, EFFECT_ENTRY);
	if (!may_serve || !is_known(real, ALL_WRITABLE) || !take_umask() || !may_act_on(folder, real))
		return PASS;
	tell_hook(folder, name, EFFECT_ENTRY);
	return outcome(mkdirat(folder, name, mode & 07777));
}

static int on_unlink(int dirfd, __u64 address, int flags)
{
	char path[PATH_MAX], *name;
	int folder = resolve_entry(dirfd, address, path, &name);

	if (folder < 0)
		return folder;
	if (is_known(real, FLOOR_WRITES))
		return continue_write(folder, name, flags ? EFFECT_ENTRY : EFFECT_REMOVAL);
	if (!may_serve || !may_act_on(folder, real))
		return PASS;
	tell_hook(folder, name, flags ? EFFECT_ENTRY : EFFECT_REMOVAL);
	return outcome(unlinkat(folder, name, flags));
}

static int on_symlink(int dirfd, __u64 address)
{
	char path[PATH_MAX], *name;
	int folder = resolve_entry(dirfd, address, path, &name);

	if (folder < 0 || !is_known(real, FLOOR_WRITES))
		return PASS;
	return continue_write(folder, name, EFFECT_ENTRY);
}

/* One end of a rename or a link. */
struct end {
	int folder;
	char real[PATH_MAX], text[PATH_MAX], *name;
	bool exists;
};

/* False unless the role may write all of the folder, and the name is free or a regular file's. */
static bool resolve_end(struct end *end, int dirfd, __u64 address)
{
	struct stat file;

	end->folder = resolve_entry(dirfd, address, end->text, &end->name);
	if (end->folder < 0 || !is_known(real, ALL_WRITABLE))
		return false;
	strcpy(end->real, real);
	end->exists = !fstatat(end->folder, end->name, &file, AT_SYMLINK_NOFOLLOW);
	return end->exists ? S_ISREG(file.st_mode) : errno == ENOENT;
}

static void tell_hook_of_naming(const struct end *old, const struct end *new, enum effect at_new)
{
	char path[2 * PATH_MAX];

	if (!hook)
		return;
	snprintf(path, sizeof(path), "%s/%s", new->real, new->name);
	hook(new->real, new->folder, new->name, at_new, NULL);
	hook(old->real, old->folder, old->name, EFFECT_NAMING, path);
}

static int on_rename(int dirfd, __u64 from, int new_dirfd, __u64 to, unsigned int flags)
{
	struct end old, new;
	bool by_floor;

	if (flags & ~RENAME_NOREPLACE || !resolve_end(&old, dirfd, from) || !old.exists ||
	    !resolve_end(&new, new_dirfd, to) || (flags && new.exists))
		return PASS;
	by_floor = is_known(old.real, FLOOR_MOVES) && is_known(new.real, FLOOR_MOVES);
	/* Under the floor, a continued call can put a folder in the file's place after our look. */
	if (!by_floor && (!may_serve || is_known(old.real, FLOOR_WRITES) ||
			  !may_act_on(old.folder, old.real) || !may_act_on(new.folder, new.real)))
		return PASS;
	tell_hook_of_naming(&old, &new, EFFECT_REPLACEMENT);
	if (by_floor)
		return CONTINUE;
	return outcome(syscall(SYS_renameat2, old.folder, old.name, new.folder, new.name, flags));
}

static int on_link(int dirfd, __u64 from, int new_dirfd, __u64 to)
{
	struct end old, new;
	struct stat file;
	char name[16];
	int fd;

	if (!resolve_end(&old, dirfd, from) || !old.exists || !resolve_end(&new, new_dirfd, to) ||
	    new.exists)
		return PASS;
	if (is_known(old.real, FLOOR_MOVES) && is_known(new.real, FLOOR_MOVES)) {
		tell_hook_of_naming(&old, &new, EFFECT_ENTRY);
		return CONTINUE;
	}
	/* By its descriptor, so that no symlink can take the file's place after our look. */
	fd = hold(openat(old.folder, old.name, HANDLE | O_NOFOLLOW));
	if (!may_serve || fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode) ||
	    !may_act_on(old.folder, old.real) || !may_act_on(new.folder, new.real))
		return PASS;
	tell_hook_of_naming(&old, &new, EFFECT_ENTRY);
	snprintf(name, sizeof(name), "%d", fd);
	return outcome(linkat(own_fds, name, new.folder, new.name, AT_SYMLINK_FOLLOW));
}

/* A send is trapped only to report its address: see broker/ipc/sockets.py. */
static int on_sendmsg(__u64 header, int flags)
{
	__u64 address; /* it leads a msghdr, and a msghdr leads an mmsghdr */

	if (flags & MSG_FASTOPEN || !copy_in(&address, header, sizeof(address)) || address)
		return PASS;
	return CONTINUE;
}

/* For calls that Landlock ignores: never CONTINUE. `name` is then the file's name in `own_fds`. */
static bool pin(int dirfd, __u64 address, int flags, char name[16])
{
	char path[PATH_MAX] = "";
	struct stat file;
	int fd;

	if (flags & ~AT_SYMLINK_NOFOLLOW || (address ? !copy_path(path, address) : dirfd < 0 || flags))
		return false;
	fd = resolve(dirfd, path, 0);
	if (fd < 0 || fstat(fd, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
		return false;
	snprintf(name, 16, "%d", fd);
	if (!may_act_on(fd, real))
		return false;
	tell_hook(-1, "", EFFECT_ENTRY);
	return true;
}

static int on_chmod(int dirfd, __u64 address, mode_t mode)
{
	char name[16];

	return pin(dirfd, address, 0, name) ? outcome(fchmodat(own_fds, name, mode & 07777, 0)) : PASS;
}

static int on_fchown(int fd, uid_t user, gid_t group)
{
	char name[16];

	return pin(fd, 0, 0, name) ? outcome(fchownat(own_fds, name, user, group, 0)) : PASS;
}

static int on_utimensat(int dirfd, __u64 address, __u64 times_address, int flags)
{
	struct timespec times[2];
	char name[16];

	if (times_address && !copy_in(times, times_address, sizeof(times)))
		return PASS;
	if (!pin(dirfd, address, flags, name))
		return PASS;
	return outcome(utimensat(own_fds, name, times_address ? times : NULL, 0));
}

static int handle(void)
{
	const __u64 *arg = call->data.args;

	if (call->data.arch != OWN_ARCH) /* the same number is another call there */
		return PASS;
	switch (call->data.nr) {
	case SYS_openat:
		return on_open(arg[0], arg[1], arg[2], arg[3]);
	case SYS_mkdirat:
		return on_mkdir(arg[0], arg[1], arg[2]);
	case SYS_unlinkat:
		return on_unlink(arg[0], arg[1], arg[2]);
	case SYS_symlinkat:
		return on_symlink(arg[1], arg[2]);
	case SYS_renameat:
		return on_rename(arg[0], arg[1], arg[2], arg[3], 0);
	case SYS_renameat2:
		return on_rename(arg[0], arg[1], arg[2], arg[3], arg[4]);
	case SYS_linkat:
		return arg[4] & ~AT_SYMLINK_FOLLOW ? PASS : on_link(arg[0], arg[1], arg[2], arg[3]);
	case SYS_sendmsg:
		return on_sendmsg(arg[1], arg[2]);
	case SYS_sendmmsg:
		return on_sendmsg(arg[1], arg[3]);
	case SYS_fchmod:
		return on_chmod(arg[0], 0, arg[1]);
	case SYS_fchmodat:
		return arg[1] ? on_chmod(arg[0], arg[1], arg[2]) : PASS;
	case SYS_fchown:
		return on_fchown(arg[0], arg[1], arg[2]);
	case SYS_utimensat:
		return on_utimensat(arg[0], arg[1], arg[2], arg[3]);
#ifdef SYS_open
	case SYS_open:
		return on_open(AT_FDCWD, arg[0], arg[1], arg[2]);
	case SYS_mkdir:
		return on_mkdir(AT_FDCWD, arg[0], arg[1]);
	case SYS_unlink:
		return on_unlink(AT_FDCWD, arg[0], 0);
	case SYS_rmdir:
		return on_unlink(AT_FDCWD, arg[0], AT_REMOVEDIR);
	case SYS_symlink:
		return on_symlink(AT_FDCWD, arg[1]);
	case SYS_rename:
		return on_rename(AT_FDCWD, arg[0], AT_FDCWD, arg[1], 0);
	case SYS_link:
		return on_link(AT_FDCWD, arg[0], AT_FDCWD, arg[1]);
	case SYS_chmod:
		return on_chmod(AT_FDCWD, arg[0], arg[1]);
#endif
	}
	return PASS;
}

/*
 * Answers calls until one needs Python: returns 0 with that call in `next`, or -errno.
 * `path` has room for PATH_MAX bytes.
 */
int shortcut_serve(int fd, struct seccomp_notif *next, char *path, struct entry *entry)
{
	listener = fd;
	call = next;
	real = path;
	passed = entry;
	passed->folder = -1;
	if (own_fds < 0)
		own_fds = open("/proc/self/fd", HANDLE);
	for (;;) {
		struct seccomp_notif_resp answer = { 0 };
		int result;

		memset(call, 0, sizeof(*call));
		real[0] = '\0';
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, call))
			return -errno;
		result = handle();
		while (held_count)
			close(held[--held_count]);
		if (result == PASS)
			return 0;
		if (result == ANSWERED)
			continue;
		answer.id = call->id;
		if (result == CONTINUE)
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		else if (result < 0)
			answer.error = result;
		else
			answer.val = result;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}
