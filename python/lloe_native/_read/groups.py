"""Which group each participant is in."""

from collections.abc import Iterable

from .._util.types import PathLike
from .headers import Column, heading, read_sheet
from .items import MISSING
from .layouts import usual_participant


def one_group_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """From pairs of a participant and a group. An empty group is None."""
    groups: dict[str, str | None] = {}
    for person, name in sorted(set(pairs)):
        group = None if name.casefold() in MISSING - {"none"} else name
        if (known := groups.get(person)) and group:
            raise ValueError(f"participant {person!r} is in two groups: {known!r} and {group!r}")
        groups[person] = known or group
    spellings: dict[str, str] = {}
    for group in filter(None, groups.values()):
        if (other := spellings.setdefault(group.casefold().removesuffix("."), group)) != group:
            raise ValueError(
                f"the groups {other!r} and {group!r} differ only by case or a full stop: spell"
                " them alike"
            )
    return groups


def read_groups(
    path: PathLike, column: str, participant: str | None, encoding: str
) -> dict[str, str | None]:
    """The participants are in the column of a usual name, or else in the only other one."""
    sheet = read_sheet(path, lambda cells: heading(column) in map(heading, cells), None, encoding)
    own = sheet.find(column)
    given = heading(participant or "")
    who = given if given and given in sheet.headings else usual_participant(sheet)
    others = [k for k, name in enumerate(sheet.headings) if name and k != own]
    places = [sheet.find(who)] if who else others
    if len(places) != 1:
        raise ValueError(
            f"{sheet.table.name} needs a column named participant; its columns are"
            f" {sheet.described}"
        )
    people, groups = (Column.of(sheet.text(place)) for place in (places[0], own))
    return one_group_each(
        (people[row], groups[row]) for row in range(len(people.codes)) if people[row]
    )
