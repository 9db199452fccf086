"""Carries a plan out against small protocols."""
