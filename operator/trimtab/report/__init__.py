"""Plans and outcomes for people and for programs."""
