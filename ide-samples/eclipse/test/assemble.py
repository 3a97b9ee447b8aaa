#!/usr/bin/env python3
"""Make a runnable Eclipse 4.26 of Debian 12's loose bundles: assemble.py FOLDER [BUNDLE...].

Run it again with more bundles to install them.
"""

import re
import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

ECLIPSE = Path("/usr/lib/eclipse/plugins")
JAVA = Path("/usr/share/java")
MANIFEST = "META-INF/MANIFEST.MF"
CONFIGURATOR = "org.eclipse.equinox.simpleconfigurator"

LIBRARIES = [
    "atinject-jsr330-api",
    "geronimo-annotation-1.3-spec",
    "gson",
    "icu4j",
    "jna",
    "jna-platform",
    "org.apache.felix.scr",
    "org.sat4j.core",
    "org.sat4j.pb",
    "xml-apis-ext",
    "xz",
]
START_LEVELS = {
    CONFIGURATOR: 1,
    "org.apache.felix.scr": 2,
    "org.eclipse.equinox.common": 2,
    "org.eclipse.equinox.event": 2,
    "org.eclipse.core.runtime": 4,
}
OSGI_SERVICES = {
    "cm": "1.6.0",
    "device": "1.1.0",
    "event": "1.4.0",
    "metatype": "1.4.0",
    "prefs": "1.1.1",
    "provisioning": "1.2.0",
    "upnp": "1.2.0",
    "useradmin": "1.1.0",
    "wireadmin": "1.0.1",
}


@dataclass(frozen=True)
class Repack:
    """A bundle that Eclipse needs and Debian lacks, made of those entries of `jars` that are under `folders`."""

    name: str
    version: str
    jars: tuple[str, ...]
    folders: tuple[str, ...] = ("",)
    package_version: str | None = None

    def write(self, plugins: Path) -> None:
        entries: dict[str, bytes] = {}
        for jar in self.jars:
            with zipfile.ZipFile(JAVA / f"{jar}.jar") as source:
                names = (name for name in source.namelist() if name.startswith(self.folders))
                entries |= {name: source.read(name) for name in names if not name.startswith("META-INF/")}
        packages = {".".join(PurePosixPath(name).parent.parts) for name in entries if name.endswith(".class")} - {""}
        version = self.package_version or self.version
        headers = {
            "Manifest-Version": "1.0",
            "Bundle-ManifestVersion": "2",
            "Bundle-SymbolicName": self.name,
            "Bundle-Version": self.version,
            "DynamicImport-Package": "*",
            "Export-Package": ",\n ".join(f'{package};version="{version}"' for package in sorted(packages)),
        }
        with zipfile.ZipFile(plugins / f"{self.name}_{self.version}.jar", "w") as bundle:
            bundle.writestr(MANIFEST, "".join(f"{name}: {value}\n" for name, value in headers.items()))
            for name, content in entries.items():
                bundle.writestr(name, content)


REPACKS = [
    # Debian's manifest says 3.114, and JFace wants 3.117.
    Repack("org.eclipse.swt", "3.122.0", ("swt4",)),
    Repack(
        "org.apache.batik.css",
        "1.16.0",
        ("batik-css", "batik-util", "batik-i18n", "batik-constants", "xmlgraphics-commons"),
    ),
    # Debian's manifest insists on javax.servlet.
    Repack("org.apache.commons.jxpath", "1.3.0", ("commons-jxpath",)),
    Repack("org.bouncycastle", "1.72.0", ("bcprov", "bcpg")),
    # Eclipse wants the bundle at 1.5, and Felix its packages at 1.4.
    Repack("org.osgi.service.component", "1.5.0", ("osgi.cmpn",), ("org/osgi/service/component/",), "1.4.0"),
    Repack("org.osgi.util", "1.1.0", ("osgi.cmpn",), ("org/osgi/util/promise/", "org/osgi/util/function/")),
    *(
        Repack(f"org.osgi.service.{service}", version, ("osgi.cmpn",), (f"org/osgi/service/{service}/",))
        for service, version in OSGI_SERVICES.items()
    ),
]


def identify(jar: Path) -> tuple[str, str]:
    with zipfile.ZipFile(jar) as bundle:
        manifest = re.sub(r"\r?\n ", "", bundle.read(MANIFEST).decode())
    headers = dict(re.findall(r"^([\w-]+): *([^;\s]*)", manifest, re.MULTILINE))
    return headers["Bundle-SymbolicName"], headers["Bundle-Version"]


def configure(home: Path) -> None:
    """Lists the bundles as a stock Eclipse does."""
    rows, places = ["#encoding=UTF-8", "#version=1"], {}
    for jar in sorted((home / "plugins").iterdir()):
        name, version = identify(jar)
        places[name] = jar
        rows.append(f"{name},{version},plugins/{jar.name},{START_LEVELS.get(name, 4)},{name in START_LEVELS}")
    folder = home / "configuration" / CONFIGURATOR
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "bundles.info").write_text("\n".join(rows) + "\n")
    (folder.parent / "config.ini").write_text(
        f"osgi.framework=file:{places['org.eclipse.osgi']}\n"
        f"osgi.bundles=reference:file:{places[CONFIGURATOR]}@1:start\n"
        "osgi.bundles.defaultStartLevel=4\n"
        f"{CONFIGURATOR}.configUrl=file:{CONFIGURATOR}/bundles.info\n"
        "eclipse.application=org.eclipse.ui.ide.workbench\n"
    )


def assemble(home: Path, bundles: list[Path]) -> None:
    plugins = home / "plugins"
    if not plugins.exists():
        plugins.mkdir(parents=True)
        for repack in REPACKS:
            repack.write(plugins)
        bundles = [*ECLIPSE.glob("*.jar"), *(JAVA / f"{name}.jar" for name in LIBRARIES), *bundles]
    for bundle in bundles:
        shutil.copy(bundle, plugins)
    configure(home)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    assemble(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]])
