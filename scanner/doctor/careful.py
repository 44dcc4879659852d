"""Recommending `careful`, and saying where it cannot apply."""

from scanner.doctor.report import Remark, Report, Severity
from scanner.plan.binding import Binding
from scanner.profile.model import Profile
from scanner.profile.sources import HandWritten


def recommend_careful(profile: Profile) -> list[Remark]:
    """A profile or a source that says `careful = false` has made its choice."""
    if "careful" in profile.model_fields_set:
        return []
    hasty = [
        source
        for source in profile.all_sources.values()
        if profile.action_of(source) != "report" and "careful" not in source.model_fields_set
    ]
    if not hasty:
        return []
    message = "it is not set, so what is found is repaired at first sight, even after a mistake"
    cure = "Add `careful = true` below the profile's `name`, to look twice and stop before a surge."
    return [Remark(Severity.NOTE, profile.path, "careful", message, (cure,))]


async def check_careful(report: Report, binding: Binding, source: HandWritten) -> None:
    if source.careful and not await binding.lookups.owned_by(report.tx, source):
        report.add(
            Severity.NOTE,
            source.label,
            "`careful` cannot apply to it, since it has no `owner` column to look again by",
            f"Name the column of {source.table} that holds each row's owner, as `owner`.",
        )
