"""One file for each family of operators. A new operator is a row in its family's RULES."""

from . import (
    activations,
    arithmetic,
    comparisons,
    ends,
    joins,
    layers,
    lookups,
    pads,
    pools,
    products,
    recurrent,
    reductions,
    reshapes,
    rows,
    slices,
    variables,
)

_FAMILIES = (
    activations,
    arithmetic,
    comparisons,
    ends,
    joins,
    layers,
    lookups,
    pads,
    pools,
    products,
    recurrent,
    reductions,
    reshapes,
    rows,
    slices,
    variables,
)
RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
