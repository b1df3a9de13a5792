"""Whether a table's rewards are means over their n pulls or, as with 13 purchases from 412 visitors, totals."""

from collections.abc import Collection

from kernelbandits.gp.model import has_link
from kernelbandits.study.setup import Setup


def may_be_totals(setup: Setup, metric: str) -> bool:
    """Among several metrics, only a count may; a latency beside it is a mean."""
    return len(setup.models) == 1 or has_link(setup.models[metric])


def are_totals(likelihood: str, results: Collection[tuple[float, int]], where: str) -> bool:
    """For rewards of which nobody has said, each with its n."""
    telling = [(reward, n) for reward, n in results if reward and n > 1]  # elsewhere both readings agree
    if likelihood == "gaussian" or not telling or not all(reward.is_integer() for reward, _ in results):
        return False
    if likelihood == "bernoulli" and max(telling)[0] > 1:  # which no share can be
        return True
    reward, n = telling[0]
    raise ValueError(
        f"{where}: {reward:g} with n = {n:,} is ambiguous. "
        "Add --totals for a count over n pulls, or --means for a mean."
    )


def check_total(likelihood: str, total: float, n: int, where: str) -> None:
    if likelihood != "gaussian" and (total < 0 or not total.is_integer()):
        raise ValueError(f"{where}: a count must be a whole number from 0 up, got {total:g}. For means, add --means.")
    if likelihood == "bernoulli" and total > n:
        raise ValueError(f"{where}: there cannot be {total:,.0f} successes in {n:,} pulls.")
