"""Short ways to write quota trees and their teams."""

from support.manifests import App, resource

GPU = "nvidia.com/gpu"


def amounts(value):
    return value if isinstance(value, dict) else {} if value is None else {"cpu": value}


def team(name, least, most=None, **more):
    """It owns the namespace of its name."""
    return {"name": name, "min": amounts(least), "max": amounts(most), "namespaces": [name], **more}


def parent(name, least, most, *children):
    return {"name": name, "min": amounts(least), "max": amounts(most), "children": list(children)}


def root(total, *children):
    return parent("root", total, total, *children)


def quota(tree, **more):
    return [{"quota": {"root": tree, **more}}]


def app(name, on, cpu=1, gang=None, **more):
    """Of the team that its name starts with, as `a` for `a-web`."""
    labels = {"scheduling.x-k8s.io/pod-group": gang} if gang else {}
    return App(name, on, cpu, namespace=name.partition("-")[0], labels=labels, **more)


def pod_group(namespace, name, least):
    return resource("PodGroup", name, {"namespace": namespace}, spec={"minMember": least})


def flavor(name, **labels):
    return resource("ResourceFlavor", name, spec={"nodeLabels": labels})


def flavored(*names):
    return {"attributes": {"resourceflavors": ", ".join(names)}}


def stored_tree(tree, namespace="kube-system"):
    return resource("ElasticQuotaTree", "tree", {"namespace": namespace}, spec={"root": tree})


FOUR_TEAMS = root(
    40,
    parent("a", 20, 40, team("team1", 10, 20), team("team2", 10, 20)),
    parent("b", 20, 40, team("team3", 10, 20), team("team4", 10, 20)),
)
