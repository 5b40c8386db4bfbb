from ._aif360 import from_aif360 as from_aif360
from ._aif360 import to_aif360 as to_aif360
from ._clickstream import make_clickstream as make_clickstream
from ._inside_airbnb import read_inside_airbnb as read_inside_airbnb
from ._lending import make_lending as make_lending
from ._listings import make_listings as make_listings
from ._read_table import read_table as read_table
from ._review_market import make_review_market as make_review_market
