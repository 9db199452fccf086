"""Reads what `trimtab plan -o json|yaml` has printed."""

import msgspec

from trimtab.kube.files import documents
from trimtab.kube.files.documents import MIB, display_name, read_text
from trimtab.kube.files.misplaced import Content, misplaced
from trimtab.kube.files.policies import named_policy
from trimtab.model.crd.policy import NamedPolicy
from trimtab.model.errors import InputError
from trimtab.model.results.saved_plan import SavedPlan

LARGEST = 256 * MIB


def read_saved_plan(source: str) -> SavedPlan:
    name, text = display_name(source), read_text(source, LARGEST)
    if documents.is_json(text):
        given = list(map(msgspec.json.decode, documents.json_documents(text, name)))
    else:
        given = documents.yaml_documents(text, name)
    try:
        plans = [msgspec.convert(each, SavedPlan) for each in given]
    except msgspec.ValidationError as error:
        other = misplaced(given, name, Content.SAVED_PLAN)
        no_plan = f"{name} is no plan from `trimtab plan -o json`"
        raise InputError(other or f"{no_plan} ({error})") from None
    if len(plans) != 1:
        raise InputError(f"{name} holds {len(plans) or 'no'} plans; it needs one")
    if plans[0].what_if:
        raise InputError(f"{name} is a what-if, about a cluster that does not exist")
    if len({move.uid for move in plans[0].moves}) < len(plans[0].moves):
        raise InputError(f"{name} evicts one pod twice")
    return plans[0]


def policy_of(saved: SavedPlan, source: str) -> NamedPolicy:
    """The one that it was made under. To ask for a plan to be carried out is to say Apply."""
    if saved.policy is None:
        raise InputError(f"{display_name(source)} does not hold its policy; pass --policy")
    policy = named_policy(saved.policy, display_name(source))
    return NamedPolicy(policy.name, msgspec.structs.replace(policy.spec, mode="Apply"))
