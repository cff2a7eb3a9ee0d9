"""The hook protocol that most agents share: a command with JSON on stdin and stdout."""

import shlex
from collections.abc import Mapping

from ..base.variables import CONTROL_SOCKET
from . import settings
from .adapter import TIMEOUT, Access, Adapter, HookEvent, Json, Moment, server_named_in, text_at

MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "SubagentStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "Stop": "stop",
}


class CommandHooks(Adapter):
    moments: Mapping[str, Moment] = MOMENTS  # by the agent's name for the event
    timeout = TIMEOUT  # in the agent's unit
    # The tools that write or read one file, and the names of the argument that holds its path.
    writers: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()
    path_names: tuple[str, ...] = ("file_path",)

    def accesses(self, tool: str, arguments: object) -> tuple[Access, ...]:
        path = next(filter(None, (text_at(arguments, name) for name in self.path_names)), "")
        if not path:
            return ()
        if tool in self.writers:
            return (Access("write", path),)
        return (Access("read", path),) if tool in self.readers else ()

    def server(self, tool: str, payload: Json) -> str | None:
        return server_named_in(tool, payload.get("tool_input"))

    def parse(self, payload: Json) -> HookEvent | None:
        name, tool = text_at(payload, "hook_event_name"), text_at(payload, "tool_name")
        if name not in self.moments:
            return None
        event = HookEvent(self.moments[name], name, text_at(payload, "cwd"))
        if agent_id := text_at(payload, "agent_id"):
            subagent = text_at(payload, "agent_type") or None
            event = event._replace(conversation=agent_id, subagent=subagent)
        if event.moment != "before":
            return event
        accesses = self.accesses(tool, payload.get("tool_input"))
        return event._replace(accesses=accesses, server=self.server(tool, payload))

    def render(self, event: HookEvent, text: str) -> Json:
        if event.moment == "stop":
            return {"decision": "block", "reason": text}
        if event.moment == "before":
            output = {"permissionDecision": "deny", "permissionDecisionReason": text}
        else:
            output = {"additionalContext": text}
        return {"hookSpecificOutput": {"hookEventName": event.name, **output}}

    def launch_command(self, program: str) -> str:
        return f"{shlex.quote(program)} hook {self.name}"

    @property
    def lasting_command(self) -> str:
        """Never change it: Codex trusts it by its hash. It is silent on a machine without us."""
        folder = f'"${{{CONTROL_SOCKET}%/*}}"'  # a login shell may have reset PATH
        call = f"{folder}/bin/seisin-linux hook {self.name} --wired"
        return f'[ -z "${CONTROL_SOCKET}" ] || {call}'

    def hooks(self, command: str) -> Json:
        handler = {"type": "command", "command": command, "timeout": self.timeout}
        return {event: [{"hooks": [handler]}] for event in self.moments}

    def wired(self, text: str | None, path: str) -> str:
        own = settings.parse(text or "", path)
        new = settings.merged(own, {"hooks": self.hooks(self.lasting_command)}, path)
        return text if text and new == own else settings.dumped_like(text, new, path)

    def unwired(self, text: str, path: str) -> str | None:
        if "seisin-linux" not in text:
            return text  # whatever else it holds, such as comments
        own = settings.parse(text, path)
        hooks = own.get("hooks")
        if not isinstance(hooks, dict) or not self._remove_from(hooks):
            return text
        if not hooks:
            del own["hooks"]
        return settings.dumped_like(text, own, path) if own else None

    def _remove_from(self, hooks: Json) -> bool:
        """Take out our handlers, and each group and event that held nothing else."""
        removed = False
        for event, groups in list(hooks.items()):
            for group in list(groups) if isinstance(groups, list) else ():
                handlers = group.get("hooks") if isinstance(group, dict) else None
                if not isinstance(handlers, list):
                    continue
                kept = [h for h in handlers if text_at(h, "command") != self.lasting_command]
                if len(kept) < len(handlers):
                    removed, group["hooks"] = True, kept
                    if not kept:
                        groups.remove(group)
                    if not groups:
                        del hooks[event]
        return removed
