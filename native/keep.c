/*
 * The write hook that notes what a path held, and keeps a file's content, before a run changes it.
 *
 * Names and content are kept apart. A path gets a note when it is touched. A file that was there
 * before the run is an "original", known by its inode: its content is kept only when that inode is
 * about to be written or to lose a name, so a rename or a chmod copies nothing.
 *
 * The broker's shortcut calls it without entering Python. It gives no permission and denies
 * nothing. One thread calls keep_before; any may call the other functions.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "write_hook.h"

/* Mirrored in changes/states.py. A mode of 0 means that nothing is there. */
#define UNKNOWN (-1)
struct state {
	int32_t mode;
	uint32_t links;
	uint64_t inode, birth, size;
	int64_t mtime, ctime;
};

/* Mirrored in changes/notes.py. The path from the root follows, and then a symlink's target. */
enum kept { NOT_YET, COPIED, LINKED, TOO_LARGE, OVER_CAP, DISK_FULL, UNREADABLE };
struct note {
	struct state state;
	int64_t at;
	uint64_t where; /* the offset in `old`, or the number in `removed` */
	uint16_t path_size, target_size;
	uint32_t kept;
};

/* Mirrored in changes/hook.py, which owns the memory. */
#define MAX_GENERATED 1024
enum { RECORDED = -1, IGNORED = -2 };
struct keeping {
	const char *root;
	int (*classify)(const char *folder); /* one of the above, or an index into `generated` */
	bool (*records)(const char *path);
	int notes, old, removed, wake;
	uint64_t room, largest_copy, max_paths, max_notes;
	uint64_t missed; /* writes that got no note; also the first 8 bytes of `notes` */
	uint32_t by_device; /* see `describe` */
	volatile uint32_t round; /* a path gets one note in each */
	uint32_t generated[MAX_GENERATED];
};

#define BLOCK 4096
#define WORTH_SHARING (16 * BLOCK)
#define SMALL (1 << 20)
#define NOTES_AHEAD (1 << 20)
#define MAX_SLOTS (1 << 22)
#define ONLY_NAME 0x100 /* beside an original's `kept` */

static struct keeping *keeping;
static size_t root_size;
static uint64_t notes_size, notes_reserved, old_size, paths;
static uint32_t woken;

/* One table for paths, folders and originals, by a hash that is seeded with which of them it is. */
enum { PATH = 1, FOLDER, ORIGINAL };
static struct slot { uint64_t key; int32_t value; } *slots;
static size_t slot_count, slots_used;

static uint64_t hash(uint64_t seed, const void *data, size_t size)
{
	uint64_t sum = 0xcbf29ce484222325 + seed; /* FNV-1a */

	for (const unsigned char *byte = data; size--; byte++)
		sum = (sum ^ *byte) * 0x100000001b3;
	return sum ? sum : 1;
}

/* Its key is 0 if it is free. */
static struct slot *slot_for(uint64_t key)
{
	size_t at = key ^ key >> 32;

	while (slots[at %= slot_count].key && slots[at].key != key)
		at++;
	return &slots[at];
}

static struct slot *take(uint64_t key)
{
	struct slot *slot = slot_for(key);

	slots_used += !slot->key;
	slot->key = key;
	return slot;
}

/* Comes first in each call, so that no slot moves while it is in use. */
static bool make_room_in_table(void)
{
	size_t count = slot_count, grown = count ? 2 * count : 1024;
	struct slot *former = slots, *fresh;

	if (2 * slots_used < count)
		return true;
	if (grown > MAX_SLOTS || !(fresh = calloc(grown, sizeof(*fresh))))
		return false;
	slots = fresh;
	slot_count = grown;
	for (size_t at = 0; at < count; at++)
		if (former[at].key)
			*slot_for(former[at].key) = former[at];
	free(former);
	return true;
}

static int64_t nanoseconds(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/*
 * An inode's number is soon used again, and its time of birth tells the two files apart. The device
 * stands in where there is none, and with `by_device`, where a file that is changed is born anew.
 */
static void describe(int folder, const char *name, bool by_device, struct state *state)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
	struct statx info;

	if (folder < 0 || statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME, &info)) {
		bool absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;

		*state = (struct state){ .mode = absent ? 0 : UNKNOWN };
		return;
	}
	*state = (struct state){
		.mode = info.stx_mode,
		.links = info.stx_nlink,
		.inode = info.stx_ino,
		.birth = by_device || !(info.stx_mask & STATX_BTIME) ? info.stx_dev_minor :
								       nanoseconds(info.stx_btime),
		.size = info.stx_size,
		.mtime = nanoseconds(info.stx_mtime),
		.ctime = nanoseconds(info.stx_ctime),
	};
}

/* A symlink that a role has just planted on the way must not lead us to a file hidden from it. */
static int open_folder(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	return syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

/* Returns the size of a symlink's target, which gets up to PATH_MAX bytes. */
static size_t look(int folder, const char *name, bool by_device, struct state *state, char *target)
{
	ssize_t size;

	describe(folder, name, by_device, state);
	size = S_ISLNK(state->mode) ? readlinkat(folder, name, target, PATH_MAX) : 0;
	return size > 0 ? size : 0;
}

int keep_look(const char *folder_path, const char *name, int by_device, struct state *state,
	      char *target)
{
	int folder = open_folder(folder_path);
	size_t size = look(folder, name, by_device, state, target);

	if (folder >= 0)
		close(folder);
	return size;
}

static enum kept append_to_old(int file, uint64_t size, uint64_t *where)
{
	/* From a block's start, a file system that has reflinks can share the blocks instead. */
	off_t start = size < WORTH_SHARING ? old_size : (old_size + BLOCK - 1) / BLOCK * BLOCK;

	lseek(keeping->old, start, SEEK_SET);
	for (uint64_t left = size; left;) {
		ssize_t done = copy_file_range(file, NULL, keeping->old, NULL, left, 0);

		if (done < 0) /* as between two file systems */
			done = sendfile(keeping->old, file, NULL, left);
		if (done <= 0) {
			bool full = done && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG);

			return !ftruncate(keeping->old, old_size) && full ? DISK_FULL : UNREADABLE;
		}
		left -= done;
	}
	*where = start;
	old_size = start + size;
	return COPIED;
}

static bool is_same_file(const struct state *one, const struct state *other)
{
	return one->inode == other->inode && one->birth == other->birth;
}

static enum kept copy(int folder, const char *name, struct note *note)
{
	enum kept kept = UNREADABLE;
	struct state opened;
	int file;

	if (note->state.size > keeping->largest_copy)
		return TOO_LARGE;
	file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file < 0)
		return UNREADABLE;
	describe(file, "", keeping->by_device, &opened);
	if (is_same_file(&opened, &note->state))
		kept = append_to_old(file, note->state.size, &note->where);
	close(file);
	return kept;
}

static const char *numbered(uint64_t number)
{
	static char name[24];

	snprintf(name, sizeof(name), "%llu", (unsigned long long)number);
	return name;
}

/* What a rename or a link means for an original's content: one of the first three effects. */
static enum effect on_content(int folder, const char *name, enum effect effect, const char *other,
			      uint64_t size)
{
	/* Under a name that is not recorded, a file can be changed without our hearing of it. */
	if (effect == EFFECT_NAMING)
		return keeping->records(other) ? EFFECT_ENTRY : EFFECT_CONTENT;
	/* Whoever watches a file learns of its replacement only when its last link has gone. */
	if (effect == EFFECT_REPLACEMENT)
		return size <= SMALL && !faccessat(folder, name, R_OK, 0) ? EFFECT_CONTENT :
									    EFFECT_REMOVAL;
	return effect;
}

static void keep_content(int folder, const char *name, enum effect effect, struct note *note,
			 struct slot *original)
{
	enum kept was = original->value & ~ONLY_NAME;

	if (was == LINKED) {
		/* The removal failed, or was a rename that did. Writing would now change our link too. */
		if (effect == EFFECT_REMOVAL && note->state.links == 2)
			return;
		note->kept = copy(folder, name, note);
	} else if (was != NOT_YET) {
		return;
	} else if (note->state.size > keeping->room) {
		note->kept = OVER_CAP;
	} else {
		/* A file whose removal is bound to fail must not be left with a second link. */
		bool last_name = effect == EFFECT_REMOVAL && note->state.links == 1 &&
				 !faccessat(folder, ".", W_OK, 0);

		note->where = notes_size;
		if (last_name && !linkat(folder, name, keeping->removed, numbered(note->where), 0))
			note->kept = LINKED;
		else
			note->kept = copy(folder, name, note);
		if (note->kept <= LINKED)
			keeping->room -= note->state.size;
	}
	original->value = note->kept | (original->value & ONLY_NAME);
}

/* NULL for a file that came after the run began. changes/replay.py follows the same rule. */
static struct slot *original_of(const struct state *state, bool first_touch)
{
	uint64_t identity[2] = { state->inode, state->birth };
	uint64_t key = hash(ORIGINAL, identity, sizeof(identity));
	struct slot *slot = slot_for(key);

	/* A file that had one name, and turns up under one that the run never touched, is another. */
	if (first_touch && (!slot->key || slot->value & ONLY_NAME))
		take(key)->value = state->links == 1 ? ONLY_NAME : 0;
	return slot->key ? slot : NULL;
}

void keep_miss(void)
{
	keeping->missed++;
	if (pwrite(keeping->notes, &keeping->missed, sizeof(keeping->missed), 0) < 0)
		return; /* the run's end still reads the count from memory */
}

static void wake(uint32_t round)
{
	uint64_t one = 1;

	if (woken != round && write(keeping->wake, &one, sizeof(one)) > 0)
		woken = round;
}

static void append_note(const struct note *note)
{
	ssize_t size = sizeof(*note) + note->path_size + note->target_size;

	/* Room is taken ahead, so that a full disk leaves space to say what was not kept. */
	if (notes_size + NOTES_AHEAD / 2 > notes_reserved &&
	    !fallocate(keeping->notes, FALLOC_FL_KEEP_SIZE, notes_size, NOTES_AHEAD))
		notes_reserved = notes_size + NOTES_AHEAD;
	if (pwrite(keeping->notes, note, size, notes_size) == size)
		notes_size += size;
	else
		keep_miss();
}

static int class_of(const char *folder, size_t size)
{
	uint64_t key = hash(FOLDER, folder, size);

	if (!slot_for(key)->key)
		take(key)->value = keeping->classify(folder);
	return slot_for(key)->value;
}

static void before(const char *folder_path, int fd, const char *name, enum effect effect,
		   const char *other)
{
	struct { struct note note; char text[2 * PATH_MAX + NAME_MAX + 2]; } buffer;
	size_t folder_size = strlen(folder_path), name_size = strlen(name);
	struct note *note = &buffer.note;
	uint32_t round = keeping->round;
	struct slot *path, *original;
	char *end = buffer.text;
	int class, folder;
	uint64_t key;
	bool first;

	if (folder_size < root_size || memcmp(folder_path, keeping->root, root_size) ||
	    (folder_path[root_size] && folder_path[root_size] != '/') || name_size > NAME_MAX)
		return;
	if (folder_size >= PATH_MAX || !make_room_in_table())
		return keep_miss();
	if ((class = class_of(folder_path, folder_size)) == IGNORED)
		return;
	if (folder_size > root_size) {
		end = mempcpy(end, folder_path + root_size + 1, folder_size - root_size - 1);
		*end++ = '/';
	}
	end = mempcpy(end, name, name_size);
	key = hash(PATH, buffer.text, end - buffer.text);
	first = !slot_for(key)->key;
	if (class != RECORDED) {
		/* Past a quarter of the table, a generated path is counted each time it is touched. */
		if (first && slots_used < MAX_SLOTS / 4)
			take(key);
		keeping->generated[class] += first;
		return wake(round);
	}
	if (first && (++paths > keeping->max_paths || notes_size > keeping->max_notes))
		return keep_miss();
	path = take(key);
	if (!first && path->value == (int32_t)round && effect == EFFECT_ENTRY)
		return;
	*note = (struct note){ .path_size = end - buffer.text };
	folder = fd >= 0 ? fd : open_folder(folder_path);
	note->target_size = look(folder, name, keeping->by_device, &note->state, end);
	original = S_ISREG(note->state.mode) ? original_of(&note->state, first) : NULL;
	if (original && (effect = on_content(folder, name, effect, other, note->state.size)))
		keep_content(folder, name, effect, note, original);
	if (folder != fd && folder >= 0)
		close(folder);
	if (first || note->kept || (path->value != (int32_t)round && notes_size <= keeping->max_notes)) {
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		note->at = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
		append_note(note);
	}
	path->value = round;
	/* A round that began meanwhile may have missed this note. */
	wake(keeping->round);
}

write_hook keep_before;
void keep_before(const char *folder, int fd, const char *name, enum effect effect,
		 const char *other)
{
	char above[PATH_MAX];
	const char *slash;

	if (name[0])
		return before(folder, fd, name, effect, other);
	slash = strrchr(folder, '/');
	if (!slash || slash - folder >= PATH_MAX)
		return keep_miss();
	*(char *)mempcpy(above, folder, slash - folder) = '\0';
	before(above, -1, slash + 1, effect, other);
}

/* It goes on from the ends of `notes` and `old`, which an interrupted undo has begun. */
void keep_start(struct keeping *shared)
{
	keeping = shared;
	root_size = strlen(shared->root);
	notes_size = lseek(shared->notes, 0, SEEK_END);
	old_size = lseek(shared->old, 0, SEEK_END);
	free(slots);
	slots = NULL;
	slot_count = slots_used = paths = notes_reserved = woken = 0;
}
