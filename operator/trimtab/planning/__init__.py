"""From a snapshot and a policy to a checked plan, with no I/O."""
