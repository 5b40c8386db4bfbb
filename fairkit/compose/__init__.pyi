from ._blinded import BlindedClassifier as BlindedClassifier
from ._blinded import BlindedRegressor as BlindedRegressor
from ._reweighing import ReweighingClassifier as ReweighingClassifier
