"""What can be checked of the container files without a container engine."""

import json
import subprocess
import tomllib
from importlib.metadata import version
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy import healthcheck
from deploy.stack import KafkaCluster, tool
from deploy.stack.tools import ROOT
from driftline.cli.app import build_app
from driftline.events.policy import load_policy

KUBERNETES = ROOT / "deploy/kubernetes"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


def parse_command(args):
    """The options of a driftline command, which must exist and accept them."""
    command, args = typer.main.get_command(build_app(args[0])), list(args)
    while hasattr(command, "commands"):
        command = command.commands[args.pop(0)]
    return command.make_context("driftline", args).params


@pytest.fixture(scope="module")
def services():
    config = [tool("docker-compose"), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(config, capture_output=True, check=True).stdout)["services"]


def test_compose_services_are_pinned_checked_and_on_loopback(services):
    assert set(services) >= {"kafka", "driftline", "prometheus", "alertmanager", "grafana"}
    for service in services.values():
        assert service["image"].partition(":")[2].lstrip("v")[:1].isdigit()
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounts = [volume for volume in service.get("volumes", ()) if volume["type"] == "bind"]
        assert all((ROOT / mount["source"]).exists() and mount["read_only"] for mount in mounts)
    assert services["driftline"]["image"] == f"driftline:{version('driftline')}"


def test_compose_services_find_one_another(services):
    prometheus = load("deploy/prometheus/prometheus.yml")
    addresses = [
        *prometheus["scrape_configs"][0]["static_configs"][0]["targets"],
        *prometheus["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"],
        urlsplit(
            load("deploy/grafana/provisioning/datasources/prometheus.yml")["datasources"][0]["url"]
        ).netloc,
    ]
    for name, port in (address.split(":") for address in addresses):
        assert int(port) == services[name]["ports"][0]["target"]
    for receiver in load("deploy/alertmanager/alertmanager.yml")["receivers"]:
        pager = urlsplit(receiver["webhook_configs"][0]["url"])
        assert services[pager.hostname]["command"][-1].endswith(f":{pager.port}")
    broker = parse_command(services["driftline"]["command"])["kafka_address"]
    assert f"//{broker}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    [provider] = load("deploy/grafana/provisioning/dashboards/driftline.yml")["providers"]
    mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
    assert mounts[provider["options"]["path"]] == str(ROOT / "dashboards")


def test_kafka_accepts_the_compose_files_settings(services, tmp_path):
    """Formatting storage validates the whole configuration, and opens no port."""
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in services["kafka"]["environment"].items()
    }
    data = tmp_path / "broker-0/data"
    KafkaCluster(tmp_path, properties=settings | {"log.dirs": data}).format_storage()
    assert (data / "meta.properties").exists()


def test_the_image_is_given_every_file_of_the_wheel():
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    for needed in (*wheel["packages"], *wheel["force-include"], PROJECT["project"]["readme"]):
        assert any((ROOT / needed).is_relative_to(ROOT / path) for path in allowed), needed


def test_the_constraints_pin_every_requirement_and_name_no_host():
    text = (ROOT / "constraints.txt").read_text()
    pins = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, text.splitlines())}
    extras = PROJECT["project"]["optional-dependencies"]
    wanted = PROJECT["project"]["dependencies"] + extras["dev"] + extras["kafka"]
    for requirement in map(Requirement, wanted):
        if (name := canonicalize_name(requirement.name)) != "driftline":
            assert name in pins and pins[name] in requirement.specifier, "run `make constraints`"
    assert "://" not in text


@pytest.mark.parametrize("role", ["gateway", "processor", "explorer"])
def test_kubernetes_manifests(role):
    kustomization = load("deploy/kubernetes/kustomization.yaml")
    assert f"{role}.yaml" in kustomization["resources"]
    assert kustomization["images"][0]["newTag"] == version("driftline")
    load_policy(KUBERNETES / "policy.yaml")
    deployment, service = yaml.safe_load_all((KUBERNETES / f"{role}.yaml").read_text())
    for resource in (deployment, service):
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)

    template = deployment["spec"]["template"]
    assert service["spec"]["selector"] == template["metadata"]["labels"]
    [container] = template["spec"]["containers"]
    assert container["args"][0] == role
    assert parse_command(container["args"])["port"] == container["ports"][0]["containerPort"]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")]
    assert paths == ["/healthz", "/healthz", "/readyz"]


@pytest.mark.parametrize("role", ["serve", "gateway", "processor", "explorer"])
def test_the_images_health_check_asks_where_the_role_listens(role):
    def asked(*options, **environment):
        return healthcheck.address(["python", "/opt/driftline/bin/driftline", role, *options], environment)

    assert asked("--host", "0.0.0.0") == f"http://127.0.0.1:{parse_command([role])['port']}/readyz"
    assert asked(DRIFTLINE_PORT="81") == "http://127.0.0.1:81/readyz"
    assert asked("--port=82", "--host", "::", DRIFTLINE_PORT="81") == "http://[::1]:82/readyz"
    assert healthcheck.address(["sh", "-c", role], {}) is None
    assert "COPY deploy/healthcheck.py" in (ROOT / "deploy/Dockerfile").read_text()
