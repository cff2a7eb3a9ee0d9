from tests.profiles.projects import PORT, Project, serving
from tests.profiles.registry import URL

CONFIG = f"""\
[source.crates-io]
replace-with = "own"

[source.own]
registry = "sparse+{URL}/cargo/"
"""
MAIN = f"""\
use std::io::{{Read, Write}};
use DEPENDENCY::WORD;

fn main() {{ if std::env::args().len() == 1 {{ return println!("{{WORD}}"); }}
    let listener = std::net::TcpListener::bind("127.0.0.1:{PORT}").unwrap();
    let (mut client, _) = listener.accept().unwrap();
    let _ = client.read(&mut [0; 4096]);
    write!(client, "HTTP/1.0 200 OK\\r\\nContent-Length: 5\\r\\n\\r\\n{{WORD}}").unwrap();
    std::thread::park();
}}

#[test]
fn greets() {{ assert_eq!(WORD, "hello"); }}
"""


def _manifest(name, dependency):
    head = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    return f"{head}\n[dependencies]\n{dependency}\n"


def project(_, workspace):
    app = "crates/app/" * workspace
    files = {
        ".gitignore": "/target\n",
        "Cargo.toml": _manifest("app", 'greeting = "1"'),
        f"{app}src/main.rs": MAIN.replace("DEPENDENCY", "words" if workspace else "greeting"),
    }
    if workspace:
        files |= {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
            f"{app}Cargo.toml": _manifest("app", 'words = { path = "../lib", package = "lib" }'),
            "crates/lib/Cargo.toml": _manifest("lib", 'greeting = "1"'),
            "crates/lib/src/lib.rs": "pub use greeting::WORD;\n",
        }
    return Project(
        profiles=("rust",),
        files=files,
        home={".cargo/config.toml": CONFIG},
        steps={
            "install": "cargo fetch",
            "build": "cargo build && cargo clean && cargo build && target/debug/app | grep hello",
            "test": "cargo test -p app",
            "format": "cargo fmt -p app",
            "serve": serving("cargo run -p app serve"),
            "add": "cargo add -p app farewell@1 && cargo fetch",
        },
        app=app.rstrip("/"),
        source=f"{app}src/main.rs",
        sibling="crates/lib/src/lib.rs" * workspace,
        manifests=("Cargo.toml", "Cargo.lock"),
    )
