"""A module for each command, named after it. It imports what is slow only once it runs."""
