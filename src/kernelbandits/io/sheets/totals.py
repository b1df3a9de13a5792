"""Whether a table's rewards are means over their n pulls or, as with 13 purchases from 412 visitors, totals."""

from collections.abc import Collection

from kernelbandits._wording import advice, sentences, term, use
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
    remedy = advice(
        "{} for a count over n {}, or {} for a mean.", use("totals", verb="Add"), term("pulls"), use("means", verb="")
    )
    raise ValueError(sentences(f"{where}: {reward:g} with n = {n:,} is ambiguous.", remedy))


def check_total(likelihood: str, total: float, n: int, where: str) -> None:
    if likelihood != "gaussian" and (total < 0 or not total.is_integer()):
        remedy = advice("For means, {}.", use("means"))
        raise ValueError(sentences(f"{where}: a count must be a whole number from 0 up, got {total:g}.", remedy))
    if likelihood == "bernoulli" and total > n:
        raise ValueError(f"{where}: there cannot be {total:,.0f} successes in {n:,} {term('pulls')}.")
