"""Everything that speaks Kubernetes' formats or talks to its API."""
