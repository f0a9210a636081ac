"""For each fuzz target, the smallest form of the inputs that once broke it."""

FOUND = {}
