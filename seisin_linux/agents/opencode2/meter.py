"""opencode 2 prints its tool calls and tokens as opencode 1 does."""

from ..opencode.meter import METER as METER
