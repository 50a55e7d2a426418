"""Runs the Dockerfile's and the compose files' own commands and environment, with no Docker engine.

Paths in a container become folders, and names and ports become loopback's. This machine's PostgreSQL, Redis
and nginx stand in for their images, and the libraries are borrowed from the running Python.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

from tests.servers import HOST, ROOT, Postgres, Process, free_port, program, running

# Nothing else is inherited, so a container works with only what our files give it.
BARE = {"PATH": f"{os.defpath}:/usr/sbin", "OMP_NUM_THREADS": "1", "AWS_EC2_METADATA_DISABLED": "true"}
OFFLINE_PIP = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_CONFIG_FILE": os.devnull}
NGINX_MAIN = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
scgi_temp_path .; include site.conf; }"""


def dockerfile_stages():
    """For each stage, its (instruction, argument) pairs."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    stages = []
    for instruction, argument in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if instruction == "FROM":
            stages.append([])
        stages[-1].append((instruction, argument))
    return stages


def compose_config(*switches):
    files = ["docker-compose.yml", *(f"docker-compose.{switch}.yml" for switch in switches)]
    command = [program("docker-compose"), "--env-file", os.devnull, *(f"--file={file}" for file in files)]
    command += ["config", "--format", "json", "--no-env-resolution"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=BARE))["services"]


def replace_words(text, replacements):
    """In one pass, so that nothing is replaced inside a replacement."""
    words = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(rf"(?<![\w/.])({words})\b", lambda found: str(replacements[found[1]]), text)


def copy_context(folder, wanted="."):
    """Copy what `.dockerignore` lets into a build: all of it, or the one entry `wanted`."""
    context = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert wanted in (".", *context)
    for name in context if wanted == "." else [wanted]:
        (folder / name).parent.mkdir(exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)


class Image:
    """Our wheel, built and installed outside the checkout by the Dockerfile's own steps."""

    def __init__(self, folder):
        self.prefix = folder / "opt"
        build, final = dockerfile_stages()
        self.command = json.loads(dict(final)["CMD"])
        self.environment = self._variables(final)
        source = folder / "src"
        source.mkdir()
        env = self._variables(build) | OFFLINE_PIP
        env["PATH"] = env["PATH"].replace(BARE["PATH"], f"{sysconfig.get_path('scripts')}:{BARE['PATH']}")
        for instruction, argument in build:
            if instruction == "COPY":
                copy_context(source, argument.split()[0])
            if instruction == "RUN":
                subprocess.run(self._here(argument), shell=True, check=True, cwd=source, env=env)
                self._borrow_libraries()
        shutil.rmtree(source)

    def _borrow_libraries(self):
        """They go first, ahead of a new environment's old setuptools. The checkout is not among them."""
        own = sysconfig.get_path("purelib", vars={"base": self.prefix})
        line = f"import sys; sys.path.insert(sys.path.index({own!r}), {sysconfig.get_path('purelib')!r})"
        Path(own, "borrowed.pth").write_text(line)

    def _here(self, text):
        return replace_words(text, {"/opt/drapnet": self.prefix})

    def _variables(self, stage):
        words = [word for kind, argument in stage if kind == "ENV" for word in shlex.split(argument)]
        return BARE | dict(self._here(word).replace("$PATH", BARE["PATH"]).split("=", 1) for word in words)


class Stack(ExitStack):
    """`docker compose up`: each service starts once those that it depends on are healthy or complete."""

    def __init__(self, image, folder, *switches, **settings):
        super().__init__()
        self.image, self.folder, self.settings = image, folder, settings
        self.services = compose_config(*switches)
        self.containers = {}
        self.ports = {port: free_port() for port in (5432, 6379, 8443, 11112)}
        self.api_ports = [
            free_port() for _ in range(self.services["api"].get("deploy", {}).get("replicas", 1))
        ]
        self.certificate = folder / "tls" / "certificate.pem"

    def up(self):
        order = TopologicalSorter({name: one.get("depends_on", {}) for name, one in self.services.items()})
        order.prepare()
        while order.is_active():
            names = order.get_ready()
            for name in names:
                self.containers[name] = self._start(name)
            for container in (container for name in names for container in self.containers[name]):
                container.wait_until_ready()
            order.done(*names)

    def run(self, name, *command, **options):
        """`docker compose run`. Returns the finished process."""
        words = [self._here(name, word) for word in command or self.services[name]["command"]]
        options = {"cwd": self.folder, "env": self._environment(name), "capture_output": True, **options}
        return subprocess.run(words, timeout=180, **options)

    def _start(self, name):
        service = self.services[name]
        if "healthcheck" not in service:
            done = self.run(name)
            assert done.returncode == 0, done.stderr
            return []
        if name == "postgres":
            return [self._start_postgres(service)]
        command = self._nginx(service) if name == "proxy" else service["command"]
        replicas = len(self.api_ports) if name == "api" else 1
        return [self._container(name, command, replica) for replica in range(replicas)]

    def _container(self, name, command, replica):
        container = Process(
            [self._here(name, word, replica) for word in command],
            self.folder / f"{name}-{replica}.log",
            lambda: self._healthy(name, replica),
            cwd=self.folder,
            env=self._environment(name),
        )
        container.start(wait=False)
        self.callback(container.kill)
        return container

    def _healthy(self, name, replica=0):
        kind, *test = [self._here(name, word, replica) for word in self.services[name]["healthcheck"]["test"]]
        test = ["sh", "-c", test[0].replace("$$", "$")] if kind == "CMD-SHELL" else test
        return subprocess.run(test, env=self._environment(name), capture_output=True).returncode == 0

    def _start_postgres(self, service):
        """Does what the image's entry point does on its first start."""
        variables = self._environment("postgres")
        assert variables["POSTGRES_USER"] == "drapnet"
        password = Path(variables["POSTGRES_PASSWORD_FILE"]).read_text()
        options = {"password": password, "port": self.ports[5432], "arguments": service["command"][1:]}
        server = self.enter_context(running(Postgres, **options))
        server.new_database(variables["POSTGRES_DB"])
        assert self._healthy("postgres")
        return server

    def _nginx(self, service):
        """Docker's DNS would give one address for each replica."""
        site = self._here("proxy", Path(service["volumes"][0]["source"]).read_text())
        servers = " ".join(f"server {HOST}:{port};" for port in self.api_ports)
        site = re.sub(r"resolver .*", "", site).replace(f"api:{self.api_ports[0]};", "api;")
        (self.folder / "site.conf").write_text(f"upstream api {{ {servers} }}\n{site}")
        (self.folder / "nginx.conf").write_text(NGINX_MAIN)
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=drapnet -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", self.certificate.with_name("key.pem"), "-out", self.certificate]
        subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
        return [program("nginx"), "-e", "stderr", "-p", ".", "-c", "nginx.conf"]

    def _environment(self, name):
        variables = self.image.environment | self.services[name].get("environment", {}) | self.settings
        return {key: value if key == "PATH" else self._here(name, value) for key, value in variables.items()}

    def _here(self, name, text, replica=0):
        replacements = {str(inner): port for inner, port in self.ports.items()}
        replacements |= {
            "8000": self.api_ports[replica],
            "0.0.0.0": HOST,
            "/data": self.folder / "not-mounted",
        }
        replacements |= {
            "postgres:5432": f"{HOST}:{self.ports[5432]}",
            "redis:6379": f"{HOST}:{self.ports[6379]}",
        }
        for volume in self.services[name].get("volumes", []):
            replacements[volume["target"]] = self.folder / Path(volume["source"]).name
            if not volume["source"].endswith(".conf"):
                replacements[volume["target"]].mkdir(exist_ok=True)
        return replace_words(text, replacements)
