"""The makers' servers as a subscriber meets them, on loopback and with made-up tokens.

The mock poses as the user's own proxy and ends TLS itself, so each agent asks for its real hosts
and a run has to admit them. As the real servers do, it takes each refresh token only once.
"""

import base64
import json
import ssl
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

from seisin_linux.agents.gemini.program import generated
from seisin_linux.agents.scripted_model import APIS, ScriptedModel, in_order

HOSTS = ("*.anthropic.com", "*.claude.com", "claude.ai", "*.openai.com", "chatgpt.com")
HOSTS += ("*.googleapis.com", "api.github.com", "*.githubcopilot.com", "*.dashscope.aliyuncs.com")
ACCOUNT = "made-up-account"
SCOPES = ["user:inference", "user:profile", "user:mcp_servers"]
DAY = 86_400
COPILOT_MODEL = {
    **dict.fromkeys(("id", "name", "version"), "claude-sonnet-5"),
    "object": "model",
    "vendor": "Anthropic",
    "preview": False,
    "policy": {"state": "enabled"},
    **dict.fromkeys(("model_picker_enabled", "is_chat_default", "is_chat_fallback"), True),
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": "claude-sonnet-5",
        "supports": {"streaming": True, "tool_calls": True},
        "limits": {"max_prompt_tokens": 128_000, "max_context_window_tokens": 128_000},
    },
}


def token(number, expires):
    """In the form of a JWT, as Codex reads the account and the expiry from it."""
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT}
    claims = {"exp": expires, "jti": str(number), "https://api.openai.com/auth": account}
    parts = (json.dumps({"alg": "none"}), json.dumps(claims), "made up")
    return ".".join(base64.urlsafe_b64encode(p.encode()).decode().rstrip("=") for p in parts)


def make_certificates(folder):
    """An authority, and a server's certificate that it signed."""
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    signed += ["-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)]
    for name, more in (("authority", []), ("server", signed)):
        files = ["-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*new, *files, *more], cwd=folder, check=True, capture_output=True)


class Subscription(ScriptedModel):
    def __init__(self, folder, connectors=()):
        apis = {**APIS, "/backend-api/codex/responses": APIS["/v1/responses"]}
        apis["/chat/completions"] = APIS["/v1/chat/completions"]
        apis["/v1internal:streamGenerateContent"] = lambda *reply: (
            {"response": event} for event in generated(*reply)
        )
        super().__init__(in_order([]), apis)
        make_certificates(folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")
        authority = str(folder / "authority.pem")
        self.env = {"https_proxy": self.url, "HTTPS_PROXY": self.url}
        self.env |= {"NODE_EXTRA_CA_CERTS": authority, "SSL_CERT_FILE": authority}
        self.connectors = connectors
        self.renewals = 0
        self.access_token = None
        self.hosts = set()
        self.RequestHandlerClass = type("Handler", (_Serving, self.RequestHandlerClass), {})

    @property
    def rotates(self):
        """Google gives no new refresh token."""
        return "oauth2.googleapis.com" not in self.hosts

    @property
    def refresh_token(self):
        return f"made-up-refresh-{self.renewals if self.rotates else 0}"

    def reply(self, turn):
        """For a Google login, the request is wrapped."""
        return super().reply(turn._replace(body=turn.body.get("request", turn.body)))

    def renew(self, given):
        with self._lock:
            if given != self.refresh_token:
                return 400, {"error": "invalid_grant"}
            self.renewals += 1
            self.access_token = token(self.renewals, int(time.time()) + DAY)
            tokens = {"access_token": self.access_token, "id_token": self.access_token}
            rest = {"expires_in": DAY, "scope": " ".join(SCOPES)}
            return 200, {**tokens, "refresh_token": self.refresh_token, **rest}

    def pages(self):
        routing = dict.fromkeys(
            ("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT"
        )
        connectors = [
            {"type": "mcp_server", "id": f"mcpsrv_{name}", "display_name": name}
            | {"url": f"https://{name}.example.test/mcp", "created_at": "2026-01-01T00:00:00Z"}
            for name in self.connectors
        ]
        plan = {"login": ACCOUNT, "copilot_plan": "individual", "chat_enabled": True}
        plan |= {"cli_enabled": True, "is_mcp_enabled": True}
        return {
            "/copilot_internal/user": plan
            | {"endpoints": {"api": "https://api.githubcopilot.com"}},
            "/user": {"login": ACCOUNT, "id": 1},
            "/models": {"data": [COPILOT_MODEL]},
            "/v1internal:loadCodeAssist": {
                "currentTier": {"id": "free-tier"},
                "cloudaicompanionProject": ACCOUNT,
            },
            "/tokeninfo": {"expires_in": DAY, "scope": "made-up"},
            "/backend-api/wham/accounts/check": {"accounts": [{"id": ACCOUNT, **routing}]},
            "/v1/mcp_servers": {"data": connectors, "has_more": False},
        }


class _Serving:
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.server.hosts.add(self.path.rpartition(":")[0])
        self.send_response(200)
        self.end_headers()
        self.close_connection = False
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.setup()

    def finish(self):
        super().finish()
        self.request.close()

    def do_GET(self):
        page = self.server.pages().get(urlsplit(self.path).path)
        # 426 makes Codex give up its WebSocket at once.
        self._json(*(200, page) if page else (426 if "Upgrade" in self.headers else 404, {}))

    def do_POST(self):
        if self.path.endswith("/token"):
            body = self._body().decode()
            form = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
            self._json(*self.server.renew(form["refresh_token"]))
        elif not self._is_logged_in():
            self._body()
            self._json(401, {})
        elif self.path in self.server.pages():
            self._body()
            self.do_GET()
        else:
            super().do_POST()

    def _is_logged_in(self):
        given = self.headers["Authorization"] or f"Bearer {self.headers['X-Api-Key']}"
        return given == f"Bearer {self.server.access_token}"

    def _body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def _json(self, status, value):
        self._send(status, "application/json", json.dumps(value))
