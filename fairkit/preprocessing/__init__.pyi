from ._blinder import Blinder as Blinder
from ._proxy_remover import ProxyRemover as ProxyRemover
