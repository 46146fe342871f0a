"""One file for each family of operators. A new operator is a row in its family's RULES."""

from . import activations, arithmetic, ends, layers, pools, reshapes

_FAMILIES = (
    activations,
    arithmetic,
    ends,
    layers,
    pools,
    reshapes,
)
RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}
