"""Compose projects under names of their own, so that no test can touch a real deployment's volumes."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness.waiting import until

ROOT = Path(__file__).parents[2]


def docker(*arguments, variables=None, stdin="", check=True, text=True):
    ours = {name: value for name, value in os.environ.items() if not name.startswith(("OCULO_", "COMPOSE_"))}
    command = ["docker", *map(str, arguments)]
    done = subprocess.run(command, env=ours | (variables or {}), input=stdin, capture_output=True, text=text)
    assert done.returncode == 0 or not check, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done


def _canonical(requirement):
    return requirement.lower().replace("_", "-")


@dataclass
class Project:
    name: str
    file: str
    variables: dict

    def __call__(self, *arguments, **options):
        which = ["--env-file", os.devnull, "-p", self.name, "-f", ROOT / self.file]
        return docker("compose", *which, *arguments, variables=self.variables, **options)

    @property
    def services(self):
        """Less Grafana, whose image has no stand-in."""
        return sorted(set(self("config", "--services").stdout.split()) - {"grafana"})

    def up(self):
        self("up", "-d", *self.services)
        until(lambda: set(self.health().values()) == {"healthy"}, 120, f"{self.name} to be healthy")

    def oculo(self, service, *arguments, **options):
        return self("exec", "-T", service, "oculo", *arguments, **options).stdout

    def use_key(self, service, key):
        self("run", "--rm", "-T", service, "oculo", "keys", "use", "-", stdin=key)

    def freeze(self, service, pids):
        self("exec", "-T", service, "sh", "-c", f"kill -STOP {pids}")

    def containers(self):
        """What Docker knows of each container that should be running, by service."""
        label = "com.docker.compose"
        filters = ["-f", f"label={label}.project={self.name}", "-f", f"label={label}.oneoff=False"]
        found = json.loads(docker("inspect", *docker("ps", "-aq", *filters).stdout.split()).stdout)
        by_service = {each["Config"]["Labels"][f"{label}.service"]: each for each in found}
        return {name: each for name, each in by_service.items() if name != "setup"}

    def health(self):
        return {
            name: each["State"].get("Health", {}).get("Status") for name, each in self.containers().items()
        }

    def packages(self, service):
        listed = self("exec", "-T", service, "pip", "list", "--format=freeze").stdout
        return {_canonical(line) for line in listed.splitlines()}

    def unpinned(self, service):
        pinned = (_canonical(line.split()[0]) for line in (ROOT / "constraints.txt").read_text().splitlines())
        given = ("oculo==", "pip==", "setuptools==", "wheel==")
        return {package for package in self.packages(service) - set(pinned) if not package.startswith(given)}

    def published(self):
        """The host's address, by the container's port."""
        bindings = [each["HostConfig"]["PortBindings"] or {} for each in self.containers().values()]
        return {port: hosts[0]["HostIp"] for binding in bindings for port, hosts in binding.items()}


@contextmanager
def project(name, file, **variables):
    made = Project(f"oculo-test-{name}", file, variables)
    made("build", *made.services)
    try:
        yield made
    finally:
        print(made("logs", "--tail", 30, check=False).stdout)
        made("down", "--volumes", "--remove-orphans", "--timeout", 1)
