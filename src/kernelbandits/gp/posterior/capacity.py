"""The most distinct points that an inducing set holds exactly. The more a round has to do with them, the fewer."""

from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.encoding import Encoding

FIXED_ARMS_CAPACITY = 2048  # one update
LEARNED_ARMS_CAPACITY = 1024  # now and then a rebuild too
BOX_CAPACITY = 512  # a search reads hundreds of points
STREAM_CAPACITY = 256  # a step of drift costs their cube, and a continuous context fills any inducing set at once


def capacity(model: Model, encoding: Encoding, is_listed: bool) -> int:
    if model.drift or encoding.has_continuous_context:
        return STREAM_CAPACITY
    if not is_listed:
        return BOX_CAPACITY
    return LEARNED_ARMS_CAPACITY if model.learned else FIXED_ARMS_CAPACITY
