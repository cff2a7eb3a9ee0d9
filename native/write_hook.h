/* What the shortcut calls just before an allowed write. See broker/write_hook.py. */
#pragma once

enum effect { EFFECT_ENTRY, EFFECT_CONTENT, EFFECT_REMOVAL, EFFECT_REPLACEMENT, EFFECT_NAMING };

/*
 * `folder` is a real path, and `fd` a descriptor of it, or -1. With an empty `name`, `folder` is the
 * path of the file itself. `other` is the path that the file gets by EFFECT_NAMING.
 */
typedef void write_hook(const char *folder, int fd, const char *name, enum effect effect,
			const char *other);
