"""The registry's Maven repository is Debian's, so these use the plugins and JUnit that it has."""

from tests.profiles.projects import PORT, Project, serving
from tests.profiles.registry import HOST

REPOSITORY = f"http://{HOST}/maven"
QUICK = "-XX:TieredStopAtLevel=1"  # so short a build gains nothing from the slower compiler
WORDS = """\
package shop;

public class Words {
    public static String word() { return "hello"; }
}
"""
APP = f"""\
package shop;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;

public class App {{
    public static void main(String[] arguments) throws Exception {{\t
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", {PORT}), 0);
        server.createContext("/", exchange -> {{
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(Words.word().getBytes());
            exchange.close();
        }});
        server.start();
    }}
}}
"""
TEST = """\
package shop;

public class AppTest {
    @org.junit.Test
    public void greets() { org.junit.Assert.assertEquals("hello", Words.word()); }
}
"""
PLUGINS = {
    "clean": "3.2.0",
    "resources": "3.3.0",
    "compiler": "3.10.1",
    "surefire": "2.22.3",
    "jar": "3.3.0",
    "install": "3.1.0",
}
SETTINGS = f"""\
<settings><mirrors><mirror>
  <id>own</id><mirrorOf>*</mirrorOf><url>{REPOSITORY}</url>
</mirror></mirrors></settings>
"""
INIT_SCRIPT = f"""\
allprojects {{
    repositories {{ maven {{ url = '{REPOSITORY}'; allowInsecureProtocol = true }} }}
}}
"""


def _coordinates(group, name, version):
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def _pom(name, body):
    head = f"<modelVersion>4.0.0</modelVersion>{_coordinates('shop', name, '1')}"
    return f"<project>\n{head}\n{body}\n</project>\n"


def _maven(workspace):
    group = "org.apache.maven.plugins"
    # Without this Maven adds a version that Debian lacks.
    utils = _coordinates("org.codehaus.plexus", "plexus-utils", "2.x")
    plugins = "".join(
        f"<plugin>{_coordinates(group, f'maven-{name}-plugin', version)}"
        f"<dependencies><dependency>{utils}</dependency></dependencies></plugin>"
        for name, version in PLUGINS.items()
    )
    common = (
        "<properties><maven.compiler.release>17</maven.compiler.release></properties>\n"
        f"<build><plugins>{plugins}</plugins></build>\n"
        f"<dependencies><dependency>{_coordinates('junit', 'junit', '4.13.2')}"
        "<scope>test</scope></dependency></dependencies>"
    )
    if not workspace:
        return {"pom.xml": _pom("app", common)}
    parent = f"<parent>{_coordinates('shop', 'shop', '1')}</parent>"
    lib = (
        f"<dependencies><dependency>{_coordinates('shop', 'lib', '1')}</dependency></dependencies>"
    )
    modules = (
        "<packaging>pom</packaging><modules><module>lib</module><module>app</module></modules>"
    )
    return {
        "pom.xml": _pom("shop", modules + common),
        "lib/pom.xml": _pom("lib", parent),
        "app/pom.xml": _pom("app", parent + lib),
    }


def _gradle(workspace):
    build = "plugins { id 'java' }\ndependencies { testImplementation 'junit:junit:4.13.2' }\n"
    if not workspace:
        return {"settings.gradle": "rootProject.name = 'app'\n", "build.gradle": build}
    return {
        "settings.gradle": "rootProject.name = 'shop'\ninclude 'app', 'lib'\n",
        "lib/build.gradle": build,
        "app/build.gradle": f"{build}dependencies {{ implementation project(':lib') }}\n",
    }


def project(tool, workspace):
    app, lib = ("app/", "lib/") if workspace else ("", "")
    source, words = f"{app}src/main/java/shop/App.java", f"{lib}src/main/java/shop/Words.java"
    files = {source: APP, words: WORDS, f"{app}src/test/java/shop/AppTest.java": TEST}
    if tool == "maven":
        files |= _maven(workspace) | {".gitignore": "target/\n", ".mvn/jvm.config": QUICK}
        home, classes = {".m2/settings.xml": SETTINGS}, "target/classes"
        build = f"mvn -B -q clean install && grep 'Tests run: 1' {app}target/surefire-reports/*.txt"
    else:
        files |= _gradle(workspace) | {".gitignore": "build/\n.gradle/\n"}
        home, classes = {".gradle/init.d/mirror.gradle": INIT_SCRIPT}, "build/classes/java/main"
        home[".gradle/gradle.properties"] = f"org.gradle.jvmargs={QUICK}\n"
        build = f"gradle clean build && grep 'tests=\"1\"' {app}build/test-results/test/*.xml"
    return Project(
        profiles=(tool,),
        files=files,
        home=home,
        steps={
            "install, build and test": build,
            "format": rf"sed -i 's/\s*$//' {source}",  # Debian packages no formatter for Java
            "serve": serving(f"java -cp {app}{classes}:{lib}{classes} shop.App"),
        },
        app=app.rstrip("/"),
        source=source,
        sibling=words * workspace,
    )
