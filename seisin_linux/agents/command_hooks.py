"""The hook protocol that Claude Code and Codex share: a command with JSON on stdin and stdout."""

import shlex
from abc import abstractmethod
from collections.abc import Mapping

from ..base.variables import CONTROL_SOCKET
from . import settings
from .adapter import RESOURCE_TOOLS, TIMEOUT, Access, Adapter, HookEvent, Json, Moment, text_at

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

    @abstractmethod
    def accesses(self, tool: str, arguments: object) -> tuple[Access, ...]: ...

    def parse(self, payload: Json) -> HookEvent | None:
        name, tool = text_at(payload, "hook_event_name"), text_at(payload, "tool_name")
        if name not in self.moments:
            return None
        event = HookEvent(self.moments[name], name, text_at(payload, "cwd"))
        if event.moment != "before":
            return event
        if tool.startswith("mcp__"):
            return event._replace(server=tool.split("__")[1])
        if tool in RESOURCE_TOOLS:
            return event._replace(server=text_at(payload, "tool_input", "server") or None)
        return event._replace(accesses=self.accesses(tool, payload.get("tool_input")))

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
        handler = {"type": "command", "command": command, "timeout": TIMEOUT}
        return {event: [{"hooks": [handler]}] for event in self.moments}

    def wired(self, text: str | None, path: str) -> str:
        own = settings.parse(text or "", path)
        new = settings.merged(own, {"hooks": self.hooks(self.lasting_command)}, path)
        return text if text and new == own else settings.dumped_like(text, new, path)

    def unwired(self, text: str, path: str) -> str | None:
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
