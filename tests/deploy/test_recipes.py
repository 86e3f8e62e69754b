"""The container and Kubernetes recipes, against their real schemas."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

import graphpert

pytestmark = pytest.mark.servers

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy" / "kubernetes"


def strict(schema):
    """The API server drops unknown fields silently, so a misspelt one must fail here."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if isinstance(schema.get("properties"), dict) else {}
    return closed | {key: strict(value) for key, value in schema.items()}


def dask_job():
    return yaml.safe_load((KUBERNETES / "daskjob.yaml").read_text())


def validate(resource):
    import kubernetes_validate

    kubernetes_validate.validate(resource, "1.32", strict=True)


def test_the_dask_job_fits_the_operators_definition():
    import jsonschema

    (definition,) = (ROOT / ".tools" / "operator").rglob("crds/daskjob.yaml")
    (version,) = yaml.safe_load(definition.read_text())["spec"]["versions"]
    schema = strict(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    spec = dask_job()["spec"]
    jsonschema.validate(spec, schema)
    spec["job"]["spec"]["restartPolcy"] = "Never"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(spec, schema)


def test_the_dask_jobs_pods_are_valid_and_unprivileged():
    spec = dask_job()["spec"]
    for holder in (spec["job"], spec["cluster"]["spec"]["worker"], spec["cluster"]["spec"]["scheduler"]):
        validate({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": holder["spec"]})
        assert holder["spec"]["securityContext"]["runAsNonRoot"]
        assert holder["spec"]["containers"][0]["image"] == f"graphpert:{graphpert.__version__}"


def test_the_cron_job_is_valid_and_may_only_create_dask_jobs(tmp_path):
    files = (KUBERNETES / name for name in ("cronjob.yaml", "networkpolicy.yaml"))
    resources = {found["kind"]: found for file in files for found in yaml.safe_load_all(file.read_text())}
    for resource in resources.values():
        validate(resource)
    assert [(rule["resources"], rule["verbs"]) for rule in resources["Role"]["rules"]] == [
        (["daskjobs"], ["create"])
    ]

    script = resources["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["initContainers"][0][
        "command"
    ][-1]
    subprocess.run(
        ["sh", "-c", script.replace("/template", str(KUBERNETES)).replace("/dated", str(tmp_path))],
        check=True,
    )
    dated = yaml.safe_load((tmp_path / "daskjob.yaml").read_text())
    selector = dated["spec"]["cluster"]["spec"]["scheduler"]["service"]["selector"]
    assert selector["dask.org/cluster-name"] == dated["metadata"]["name"] != dask_job()["metadata"]["name"]


def test_compose_accepts_its_file_and_publishes_no_port(tmp_path):
    words = ["docker-compose", "-f", ROOT / "deploy" / "compose.yaml", "config", "--format", "json"]
    shown = subprocess.run(words, env=os.environ | {"DATA": str(tmp_path)}, capture_output=True, check=True)
    services = json.loads(shown.stdout)["services"]
    assert set(services) == {"scheduler", "worker", "runner"}
    assert not any("ports" in service for service in services.values())
