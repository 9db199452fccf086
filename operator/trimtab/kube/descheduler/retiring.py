"""The three strategies that evict by a pod's state, as entries of `retire.matching`."""

from typing import get_args

import msgspec

from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.kube.descheduler.wishes import InexpressibleError, Settings, Wish, duration
from trimtab.model.crd.retire import TAKES_ALL, Phase, PodFilter

FINISHED = ["Succeeded", "Failed"]
_PHASES = list(get_args(Phase))
_FAILED_SPARED = 3600


def restarts(args: Field) -> Wish:
    # The descheduler evicts at the threshold, and Trimtab above the maximum.
    entry = {"maxRestarts": args["podRestartThreshold"].whole(1) - 1, **_init_containers(args)}
    return _wish([state | entry for state in _states(args["states"].texts(), {}) or [{}]])


def lifetime(args: Field) -> Wish:
    age, kinds = args["maxPodLifeTimeSeconds"], args["ownerKinds"]
    tests = _set(
        exitCodes=_exit_codes(args),
        conditions=list(map(_condition, args["conditions"].items())),
        maxAge=duration(age.whole()) if age else None,
    )
    if args["includingEphemeralContainers"].flag():
        text = "retire does not look at ephemeral containers"
        args["includingEphemeralContainers"].remark(Effect.APPROXIMATE, text)
    listed = [*args["states"].texts(), *args["podStatusPhases"].texts()]
    owners = _set(ownerKinds=kinds["include"].texts(), excludeOwnerKinds=kinds["exclude"].texts())
    init, entries = _init_containers(args), []
    for state in _states(listed, {"phases": _PHASES}) or [{}, {"phases": FINISHED}]:
        looks_inside = "reasons" in state or "exitCodes" in tests
        entries.append(state | tests | (init if looks_inside else {}) | owners)
    # An age by itself is later raised to protect.minPodAge.
    entries = [{"maxAge": "1s"} if each == {"maxAge": "0s"} else each for each in entries]
    if any(map(_takes_all, entries)):
        raise InexpressibleError("it has no age, state or condition that a new pod would lack")
    return _wish(entries)


def _takes_all(entry: Settings) -> bool:
    """Any other fault shows when the whole policy is checked."""
    try:
        msgspec.convert(entry, PodFilter)
    except msgspec.ValidationError as error:
        return TAKES_ALL in str(error)
    return False


def failed(args: Field) -> Wish:
    age, init = args["minPodLifetimeSeconds"], _init_containers(args)
    spares = age.whole() if age else _FAILED_SPARED
    inside = _set(reasons=args["reasons"].texts(), exitCodes=_exit_codes(args))
    rest = _set(maxAge=duration(spares), excludeOwnerKinds=args["excludeOwnerKinds"].texts())
    entry = {"phases": ["Failed"]} | inside | (init if inside else {}) | rest
    return Wish("retire", {"matching": [entry]}, spares=spares)


def _wish(entries: list[Settings]) -> Wish:
    return Wish("retire", {"matching": entries})


def _states(listed: list[str], for_reasons: Settings) -> list[Settings]:
    """A state is a phase or a reason, and a pod needs only one."""
    phases = [each for each in _PHASES if each in listed]
    reasons = list(dict.fromkeys(each for each in listed if each not in _PHASES))
    return [{"phases": phases}] * bool(phases) + [for_reasons | {"reasons": reasons}] * bool(
        reasons
    )


def _init_containers(args: Field) -> Settings:
    return {} if args["includingInitContainers"].flag() else {"initContainers": False}


def _exit_codes(args: Field) -> list[int]:
    return [each.whole(-(2**31)) for each in args["exitCodes"].items()]


def _condition(given: Field) -> Settings:
    length = given["minTimeSinceLastTransitionSeconds"]
    words = {name: given[name].text() for name in ("type", "status", "reason")}
    return _set(**words, unchangedFor=duration(length.whole()) if length else None)


def _set(**fields: object) -> Settings:
    return {name: value for name, value in fields.items() if value}
