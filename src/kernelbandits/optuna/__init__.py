"""A sampler for Optuna: `optuna.create_study(sampler=kernelbandits.optuna.Sampler())`."""

try:
    import optuna as _optuna  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "optuna":
        raise
    raise ImportError("kernelbandits.optuna needs Optuna, from the extra 'optuna': pip install optuna") from None

from kernelbandits.optuna._sampler import Sampler

__all__ = ["Sampler"]
