"""Reads a RebalancePolicy, and says what is wrong with a bad one."""

from typing import Any

from trimtab.kube.decode.sections import parse_spec
from trimtab.kube.files.documents import MIB, display_name, read_text, yaml_documents
from trimtab.kube.files.misplaced import misplaced
from trimtab.model.crd.policy import API_VERSION, KIND, NamedPolicy, Policy
from trimtab.model.errors import InputError
from trimtab.model.suggestions import some_of, suggestion
from trimtab.renamed import serve_old_names

LARGEST = MIB
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


def read_policy(source: str, title: str | None = None) -> NamedPolicy:
    """With a `title`, the file may hold other policies too."""
    name = display_name(source)
    documents = yaml_documents(read_text(source, LARGEST), name)
    objects = [item for each in documents if isinstance(each, dict) for item in _unlisted(each)]
    policies = [each for each in objects if each.get("kind") == KIND]
    if not policies:
        raise InputError(
            misplaced(documents, name) or f"{name} holds no documents with `kind: {KIND}`"
        )
    titles = list(map(_title, policies))
    if title is not None and title not in titles:
        raise InputError(f"{name} holds no {KIND} {title!r:.80}{suggestion(title, titles)}")
    chosen = [each for each in policies if title in (None, _title(each))]
    if len(chosen) > 1:
        raise InputError(
            f"{name} holds {len(chosen)} documents with `kind: {KIND}` ({some_of(titles, 5)}); "
            "pick one with --policy-name NAME"
        )
    return named_policy(chosen[0], name)


def _title(document: dict[str, Any]) -> str:
    metadata = document.get("metadata")
    return str((metadata.get("name") if isinstance(metadata, dict) else None) or "default")[:253]


def named_policy(document: dict[str, Any], name: str) -> NamedPolicy:
    """`name` is the file's."""
    try:
        return NamedPolicy(_title(document), parse_policy(document))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _unlisted(document: dict[str, Any]) -> list[dict[str, Any]]:
    if document.get("kind") == "List" and isinstance(items := document.get("items"), list):
        return [item for item in items if isinstance(item, dict)]
    return [document]


def parse_policy(document: dict[str, Any]) -> Policy:
    for key in document:
        if key not in _TOP_LEVEL:
            hint = "; it belongs under spec" if key in Policy.__struct_fields__ else None
            raise InputError(f"{key}: unknown field{hint or suggestion(key, _TOP_LEVEL)}")
    if document.get("apiVersion") != API_VERSION:
        raise InputError(f"apiVersion: must be {API_VERSION}")
    return parse_spec(document.get("spec"), Policy)


serve_old_names(__name__)
