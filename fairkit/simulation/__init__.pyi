from . import lending as lending
from . import market as market
from .lending import Firm as Firm
from .lending import LendingEcosystem as LendingEcosystem
from .lending import LendingResult as LendingResult
from .market import ReviewMarket as ReviewMarket
