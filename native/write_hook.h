/* What the shortcut calls just before an allowed write. See broker/write_hook.py. */
#pragma once

enum effect { EFFECT_ENTRY, EFFECT_CONTENT, EFFECT_REMOVAL };

/* `folder` is a real path. With an empty `name`, it is the path of the file itself. */
typedef void write_hook(const char *folder, const char *name, enum effect effect);
