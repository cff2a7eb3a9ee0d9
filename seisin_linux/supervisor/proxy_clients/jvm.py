"""The JVM takes its proxy from system properties.

JAVA_TOOL_OPTIONS and JDK_JAVA_OPTIONS would reach every JVM, but each JVM then says so on stderr,
which fails tests that expect none. So the properties go through a launcher for `java`, and through
the variables of Maven and Gradle, which may start `$JAVA_HOME/bin/java`.
"""

import os
import shlex

from .launchers import write_script

TRUST_STORE = "authorities.p12"  # in the folder of a run whose proxy opens TLS


def options(port: int, folder: str | None = None) -> dict[str, str]:
    properties = _properties(port, folder)
    # Maven 3.9 ignores the properties unless it is told to use them.
    maven = f"{properties} -Daether.connector.http.useSystemProperties=true"
    return {"MAVEN_OPTS": maven, "GRADLE_OPTS": properties}


def _properties(port: int, folder: str | None) -> str:
    schemes = ("http", "https")
    words = [f"-D{each}.proxyHost=127.0.0.1 -D{each}.proxyPort={port}" for each in schemes]
    if folder and os.path.exists(store := f"{folder}/{TRUST_STORE}"):
        words.append(shlex.quote(f"-Djavax.net.ssl.trustStore={store}"))
    return " ".join(words)


def write_launcher(java: str, port: int, folder: str) -> None:
    """Scripts find the JDK from where `java` really is, so the launcher lies among links to it."""
    launcher = f"{folder}/bin/java"
    jdk = os.path.realpath(java).removesuffix("/bin/java")
    if os.path.isfile(f"{jdk}/release"):
        os.makedirs(f"{folder}/jdk/bin")
        names = (*os.listdir(jdk), *(f"bin/{name}" for name in os.listdir(f"{jdk}/bin")))
        for name in set(names) - {"bin", "bin/java"}:
            os.symlink(f"{jdk}/{name}", f"{folder}/jdk/{name}")
        os.symlink(f"{folder}/jdk/bin/java", launcher)
        launcher = f"{folder}/jdk/bin/java"
    write_script(launcher, f'exec {shlex.quote(java)} {_properties(port, folder)} "$@"')
