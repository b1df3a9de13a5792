"""Settings from TOML files. `where` starts each message, as in "space.toml: model". No file can import code."""

from kernelbandits.io.config.files import check_keys, read_toml
from kernelbandits.io.config.objects import kernel_from, model_from, parameters_from, policy_from

__all__ = ["check_keys", "kernel_from", "model_from", "parameters_from", "policy_from", "read_toml"]
