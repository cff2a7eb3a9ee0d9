"""The verdict: may this role do that, why, and whose is it?

`context` looks at the machine once: HOME, git's folders, profiles and protected paths. It turns
them and the policy into marked patterns. From then on `Rules.judge` in `verdict` is a pure
function of an action and a real path. The broker, `explain`, the hooks and the journal all ask it.
"""
