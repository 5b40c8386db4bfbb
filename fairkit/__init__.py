"""What fairness costs, the cheapest fair model, and experiments on AI advice."""

import lazy_loader

from fairkit._meta import legacy as _legacy

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and load on first use, so that importing is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_legacy.install()
