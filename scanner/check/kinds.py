"""Which kind of check a declared entry gets."""

from scanner.check.declared import DeclaredCheck
from scanner.check.groups import GroupCheck
from scanner.check.references import ReferenceCheck
from scanner.plan.declared import Declared
from scanner.plan.references import PlannedReference


def declared_check(plan: Declared, detailed: bool) -> DeclaredCheck:
    if isinstance(plan, PlannedReference):
        return ReferenceCheck(plan, detailed)
    return GroupCheck(plan, detailed) if plan.together else DeclaredCheck(plan, detailed)
