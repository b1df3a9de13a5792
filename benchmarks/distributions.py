"""Our parameters as Optuna declares them."""

import optuna

import kernelbandits as kb


def distribution_of(parameter: kb.Choice | kb.Real | kb.Integer) -> optuna.distributions.BaseDistribution:
    if isinstance(parameter, kb.Choice):
        return optuna.distributions.CategoricalDistribution(parameter.values)
    kind = (
        optuna.distributions.IntDistribution
        if isinstance(parameter, kb.Integer)
        else optuna.distributions.FloatDistribution
    )
    return kind(parameter.low, parameter.high, log=parameter.log)
