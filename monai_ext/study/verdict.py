"""Which recipe to use on a domain, and how far the evidence carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from monai_ext.study.comparison import Group, class_names

# With five subjects, all favour the same of two equal recipes one time in sixteen, which is over 5%.
FEWEST_SUBJECTS = 6


@dataclass(frozen=True)
class Verdict:
    domain: str
    answer: str
    reasons: list[str]


def judge(groups: Sequence[Group], domain: str) -> Verdict | None:
    """Rank by mean Dice the recipes that use all source labels and no target label. None if there is no such score.

    The leader beats another recipe only if the paired interval lies above 0 and each of its seeds beats each of the
    other's, with at least two seeds of both and `FEWEST_SUBJECTS` subjects.
    """
    key = domain, class_names(groups[0].results[0])[0], "dice"
    rivals = [g for g in groups if g.run.share == 1 and not g.run.uses_target_labels and g.by_seed(*key)]
    if not rivals:
        return None
    leader, *others = sorted(rivals, key=lambda group: -fmean(group.by_seed(*key)))
    name, dice = leader.run.recipe, f"{fmean(leader.by_seed(*key)):.3f}"
    if not any(leader.by_seed(*key)):
        return Verdict(domain, "None of these recipes: every Dice is 0.", [])
    if not others:
        return Verdict(domain, f"Only {name} has a score (Dice {dice}), so there is nothing to choose from.", [])

    by_doubt: dict[str, list[str]] = {}
    for other in others:
        by_doubt.setdefault(_doubt(leader, other, key), []).append(other.run.recipe)
    beaten = by_doubt.pop("", [])
    reasons = [f"It beats {', '.join(beaten)} over subjects and in every seed."] if beaten else []
    reasons += [f"Its lead over {', '.join(names)} is not established: {doubt}." for doubt, names in by_doubt.items()]
    if by_doubt:
        return Verdict(domain, f"No clear winner; {name} has the highest Dice, {dice}.", reasons)
    return Verdict(domain, f"Of these recipes, use {name}: Dice {dice}.", reasons)


def _doubt(leader: Group, other: Group, key: tuple[str, str, str]) -> str:
    lead, ours, theirs = leader.lead_over(other, *key), leader.by_seed(*key), other.by_seed(*key)
    if lead.subjects < FEWEST_SUBJECTS:
        return f"it takes {FEWEST_SUBJECTS} scored subjects with a lesion, and this domain has {lead.subjects}"
    if lead.low <= 0:
        return "the paired interval includes 0"
    if min(len(ours), len(theirs)) < 2:
        return "the paired interval is above 0, but one seed cannot show how much training varies"
    if min(ours) <= max(theirs):
        return "the paired interval is above 0, but the seeds overlap"
    return ""
