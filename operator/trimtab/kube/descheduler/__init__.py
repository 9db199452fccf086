"""Turns a DeschedulerPolicy into a RebalancePolicy, and accounts for each of its fields."""
