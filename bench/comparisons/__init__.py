"""A comparison is a module with `run(context) -> Report`. Its docstring is its heading and method on the page."""

FAST = [
    "fits",
    "grids",
    "solvers",
    "sparse",
    "genes",
    "school",
    "small",
    "prox_tv",
    "prox_exact",
    "scaling",
    "study",
    "combat",
]
SLOW = ["tvl1", "spacenet", "rma", "sweep"]  # minutes each
