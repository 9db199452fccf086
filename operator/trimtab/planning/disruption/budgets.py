"""What a PodDisruptionBudget allows, and what would make it allow more."""

from trimtab.model.cluster.objects import Budget

_PERCENT_STEP = 10


def lets_go(budget: Budget, unready: bool, surging: bool) -> bool:
    """Whether the API server would evict such a pod; if `surging`, once there is one more."""
    if budget.allowed > 0 or (unready and budget.frees_unhealthy):
        return True
    intact = budget.expected > 0 and budget.healthy >= budget.desired
    return intact and (surging or (unready and budget.desired > 0))


def shortfall(budget: Budget, can_surge: bool = False) -> str:
    text = f"budget {budget.name} has no disruption to spare"
    if budget.healthy == 1 == budget.expected:
        change = "execution.surge" if can_surge else "maxUnavailable: 1 and an outage"
        return f"{text}; a second replica, or {change}, would free it"
    if not 1 < budget.healthy <= budget.desired or budget.healthy > budget.expected:
        return text
    text += f", with {budget.healthy} of {budget.expected} pods ready"
    if budget.max_unavailable is None:
        change = f"minAvailable: {budget.healthy - 1} in place of {budget.min_available}"
    else:
        count = budget.expected - budget.healthy + 1
        # Kubernetes rounds a percentage up.
        percent = ((count - 1) * 100 // budget.expected // _PERCENT_STEP + 1) * _PERCENT_STEP
        change = f"maxUnavailable: {count} or {percent}% in place of {budget.max_unavailable}"
    surge = ", and so would execution.surge: WhenNeeded" * (
        can_surge and lets_go(budget, False, True)
    )
    return f"{text}; {change} would free it{surge}"
