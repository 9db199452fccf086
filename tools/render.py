"""Writes the generated files: CRDs, values schema, manifests/, an example and reference tables."""

import json
import subprocess
from pathlib import Path

import yaml

import example_use
import reference
from schemas import crd, rule_crd, values_schema
from support.live.binaries import installed

ROOT = Path(__file__).parents[1]
CHART = ROOT / "charts/trimtab"
NOTICE = "# Written by `make manifests`; do not edit.\n"
VARIANTS = {"operator": "Deployment", "job": "Job", "cronjob": "CronJob"}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def _yaml(*documents):
    return NOTICE + yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=100)


def generated_files():
    """The chart's own files come first, because the manifests are rendered from it."""
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    yield CHART / "files/crd.yaml", _yaml(crd())
    yield CHART / "files/crd-rule.yaml", _yaml(rule_crd())
    yield CHART / "values.schema.json", json.dumps(values_schema(values), indent=2) + "\n"
    yield ROOT / "manifests/crd.yaml", _yaml(crd())
    yield ROOT / "manifests/crd-rule.yaml", _yaml(rule_crd())
    yield ROOT / "examples/measured.json", example_use.text()
    yield from reference.pages()
    for folder, kind in VARIANTS.items():
        yield ROOT / f"manifests/{folder}/trimtab.yaml", _yaml(*_rendered(kind))
        head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
        listing = _yaml(head | {"resources": ["trimtab.yaml"]})
        yield ROOT / f"manifests/{folder}/kustomization.yaml", listing


def _rendered(kind):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": "trimtab", "labels": restricted}
    yield {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    settings = f"kind={kind},crds.enabled=false,policy.enabled=false,cleanup.enabled=false"
    command = [installed() / "helm", "template", "trimtab", CHART, "-n", "trimtab"]
    text = subprocess.check_output([*command, "--set", settings], text=True)
    lines = [line for line in text.splitlines() if "managed-by: Helm" not in line]
    yield from filter(None, yaml.safe_load_all("\n".join(lines)))


if __name__ == "__main__":
    for path, text in generated_files():
        path.write_text(text)
