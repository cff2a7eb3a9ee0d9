/* What the kernel and Python share. seisin_linux/trace/layout.py mirrors it, held by a test. */

enum record_type {
	RECORD_EXIT = 1,     /* a failed call: for each of its paths, the base folder and the typed text */
	RECORD_FILE = 2,     /* Landlock's path; if that is a folder to change, then the typed text */
	RECORD_MOVE = 3,     /* a rename or link: as RECORD_EXIT, then the folder that Landlock named */
	RECORD_NETWORK = 4,  /* a struct sockaddr */
	RECORD_ABSTRACT = 5, /* a socket's name, without its leading NUL */
	RECORD_SIGNAL = 6,   /* the target's pid, as a u32 */
};

/* The head of a ring record. Its text follows; each path there ends in a NUL. */
struct record {
	u64 time;   /* CLOCK_BOOTTIME, in nanoseconds */
	u64 folded; /* shared.folded[slot] when this record was written */
	u32 slot;   /* the CPU, or NO_SLOT if nothing is ever folded into this record */
	u32 unused;
	/* Two denials are identical when all from here on is. */
	u32 pid;
	u32 tid;
	u32 access; /* the rights that Landlock missed */
	u32 flags;  /* the call's own */
	u32 syscall;
	u8 type;
	u8 error;  /* RECORD_EXIT only */
	u8 nested; /* the denying domain was made inside another */
	u8 spare;
	char comm[16];
};

enum call_style {
	CALL_OTHER = 0,
	CALL_PATH = 1,
	CALL_OPEN = 2,
	CALL_OPEN_HOW = 3, /* its flags are behind a pointer */
	CALL_BIND = 4,     /* its path is in a struct sockaddr_un */
};

/* Where a system call keeps its paths. Arguments count from 1; 0 is "none", or the working folder. */
struct call {
	u8 style;
	u8 flags;
	u8 dirfd;
	u8 path;
	u8 dirfd2;
	u8 path2;
};

enum {
	MAX_CALLS = 512,
	NO_SLOT = 256,
	ANY_USER = -1,
};

/* The one value of a map that Python maps into memory. */
struct shared {
	/* Written by the kernel; they only grow, so the reader needs no lock. */
	u64 lost;
	u64 folded[NO_SLOT]; /* by CPU: denials that repeated its latest record while that was unread */
	/* Written by Python. */
	u64 seed;
	u32 user;      /* report only this user's tasks, or ANY_USER */
	u32 first_pid; /* BCC only: the process to tag, and its pid namespace */
	u32 first_namespace;
	struct call calls[MAX_CALLS];
};

/* Kept for each of the run's tasks. Python tags the first with zeros. */
struct tag {
	u64 root;  /* the supervisor's root dentry: paths are told from there */
	u64 level; /* the depth of the supervisor's pid namespace */
	u64 move;  /* the digest of a rename or link whose second side may still come */
	u64 move_folder;
};

enum {
	TEXT_BYTES = 20480,
	PATH_BYTES = 8192,
	NAME_BYTES = 256,
};

/* One for each CPU. Cursors live here, not on the stack, so that the verifier does not follow them. */
struct scratch {
	struct record record;
	char text[TEXT_BYTES];
	char path[PATH_BYTES + NAME_BYTES]; /* filled from its end, as the walk goes from leaf to root */
	u64 args[8];
	u64 dentry, mount, root;
	u64 digest, last_digest, last_position;
	u32 used, path_start, skip;
	int dirfd;
	u8 arrived, detached;
};
