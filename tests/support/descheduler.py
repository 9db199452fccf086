"""Random DeschedulerPolicies."""

import copy

from trimtab.kube.descheduler.strategies import STRATEGIES

NAMESPACES = ["a", "b", "c"]
ARGS = {name: [{}] for name in STRATEGIES} | {
    "LowNodeUtilization": [
        {"thresholds": {"cpu": 9}, "targetThresholds": {"cpu": 60.5}, "useDeviationThresholds": on}
        for on in (False, True)
    ],
    "RemovePodsViolatingNodeAffinity": [
        {"nodeAffinityType": ["preferredDuringSchedulingIgnoredDuringExecution"]}
    ],
    "RemovePodsViolatingNodeTaints": [{}, {"excludedTaints": ["a=b", "c"]}],
    "RemovePodsHavingTooManyRestarts": [{"podRestartThreshold": n} for n in (1, 40)],
    "PodLifeTime": [
        *({"maxPodLifeTimeSeconds": n} for n in (0, 30, 86_400)),
        {"states": ["Pending", "ErrImagePull"], "ownerKinds": {"exclude": ["Job"]}},
        {"conditions": [{"status": "True", "minTimeSinceLastTransitionSeconds": 60}]},
    ],
    "RemoveFailedPods": [{}, {"reasons": ["OutOfcpu"], "exitCodes": [1]}],
}


def profile(strategies, evictor=None):
    configs = {"DefaultEvictor": evictor or {}, **strategies}
    return {
        "pluginConfig": [{"name": name, "args": args} for name, args in configs.items()],
        "plugins": {"deschedule": {"enabled": list(strategies)}},
    }


def policy(*profiles, **fields):
    head = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}
    return {**head, "profiles": list(profiles), **fields}


def random_policy(rng):
    def filters():
        names = {rng.choice(["include", "exclude"]): rng.sample(NAMESPACES, rng.randint(1, 2))}
        labels = {"matchLabels": {"tier": rng.choice(["y", "1e3"])}}
        return rng.choice([{}, {}, {"namespaces": names}, {"labelSelector": labels}])

    def one():
        chosen = rng.sample(sorted(ARGS), rng.randint(1, 4))
        evictor = {
            "minPodAge": rng.choice(["0s", "1.5s", "2h"]),
            "ignorePvcPods": rng.random() < 0.5,
            "evictLocalStoragePods": rng.random() < 0.5,
        }
        return profile({n: copy.deepcopy(rng.choice(ARGS[n])) | filters() for n in chosen}, evictor)

    return policy(*(one() for _ in range(rng.randint(1, 3))), nodeSelector="a!=b,!c")
