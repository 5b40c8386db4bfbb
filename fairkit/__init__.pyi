from . import compose as compose
from . import datasets as datasets
from . import inprocessing as inprocessing
from . import inspection as inspection
from . import metrics as metrics
from . import model_selection as model_selection
from . import plotting as plotting
from . import postprocessing as postprocessing
from . import preprocessing as preprocessing
from . import simulation as simulation
from . import stats as stats
from . import studies as studies
from ._core.exceptions import FairnessWarning as FairnessWarning
from ._core.exceptions import TableWarning as TableWarning
from .compose import BlindedClassifier as BlindedClassifier
from .compose import BlindedRegressor as BlindedRegressor
from .compose import ReweighingClassifier as ReweighingClassifier
from .inprocessing import AdversarialDebiasingClassifier as AdversarialDebiasingClassifier
from .inprocessing import DemographicParityRegressor as DemographicParityRegressor
from .postprocessing import BarycenterRegressor as BarycenterRegressor
from .postprocessing import GroupThresholdClassifier as GroupThresholdClassifier
from .postprocessing import RejectOptionClassifier as RejectOptionClassifier
from .preprocessing import Blinder as Blinder
from .preprocessing import ProxyRemover as ProxyRemover

__version__: str
