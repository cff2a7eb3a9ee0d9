from tests.profiles.projects import Project
from tests.profiles.registry import HOST, URL

MAIN = 'package main\n\nimport words "{module}"\n\nfunc main() {{ println(   words.Word) }}\n'
LIB = f'package lib\n\nimport "{HOST}/greeting"\n\nconst Word = greeting.Word\n'
TEST = 'package main\n\nimport "testing"\n\nfunc TestMainRuns(t *testing.T) { main() }\n'


def _manifest(name):
    return f"module shop.test/{name}\n\ngo 1.26\n\nrequire {HOST}/greeting v1.0.0\n"


def project(_, workspace):
    app = "app/" * workspace
    files = {
        ".gitignore": "/bin\n",
        f"{app}go.mod": _manifest("app"),
        f"{app}src/main.go": MAIN.format(
            module="shop.test/lib" if workspace else f"{HOST}/greeting"
        ),
        f"{app}src/main_test.go": TEST,
    }
    if workspace:
        files |= {
            "go.work": "go 1.26\n\nuse (\n\t./app\n\t./lib\n)\n",
            "lib/go.mod": _manifest("lib"),
            "lib/lib.go": LIB,
        }
    return Project(
        profiles=("go",),
        files=files,
        home={".config/go/env": f"GOPROXY={URL}/go\nGOSUMDB=off\n"},
        steps={
            "install": f"cd ./{app} && go mod download all",
            "build": f"cd ./{app} && go build -o bin/app ./src && bin/app 2>&1 | grep hello",
            "format": f"gofmt -w {app}src",
            "add": f"cd ./{app} && go get {HOST}/farewell@v1.0.0",
        },
        app=app.rstrip("/"),
        source=f"{app}src/main.go",
        sibling="lib/lib.go" * workspace,
        manifests=("go.mod", "go.sum", "go.work.sum"),
    )
