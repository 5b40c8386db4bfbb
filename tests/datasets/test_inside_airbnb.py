import json

import numpy as np
import pandas as pd
import pytest

from fairkit.datasets import make_listings, read_inside_airbnb

SCORES = list(make_listings(1).data.filter(like="review_scores"))


@pytest.fixture
def published():
    """Four made-up listings, written as Inside Airbnb writes them."""
    return pd.DataFrame(
        {
            "id": ["912345678901234567", "912345678901234568", "3", "4"],
            "description": ['Two\nlines, "quoted"', "", "", ""],
            "host_is_superhost": ["t", "f", "", "t"],
            "host_identity_verified": "t",
            "neighbourhood": "Typed by the host",
            "neighbourhood_cleansed": "North",
            "room_type": "Private room",
            "accommodates": 2,
            "bathrooms": "",
            "bathrooms_text": ["1.5 shared baths", "Private half-bath", "0 baths", "1 bath"],
            "bedrooms": ["1", "", "2", "1"],
            "beds": 1,
            "amenities": ['["Wifi", "TV, 42\\""]', "[]", '{TV,"Hot water",Iron}', "[]"],
            "price": ["$1,250.00", "$0.00", "$80.00", "$90.00"],
            "minimum_nights": [1, 6, 2, 7],
            "number_of_reviews": 3,
            **dict.fromkeys(SCORES, ("4.5", "", "5", "4")),
            "instant_bookable": "f",
            "calculated_host_listings_count": 1,
        }
    )


@pytest.mark.parametrize("name", ["listings.csv.gz", "semicolons.csv", "listings.xlsx"])
def test_the_published_quirks_are_read(published, tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".xlsx":
        published.to_excel(path, index=False)
    else:
        published.to_csv(path, sep=";" if "semi" in name else ",", index=False)
    table = read_inside_airbnb(path)
    assert list(table) == ["id", *make_listings(1).frame.columns.drop("host_race")]
    assert table["id"].tolist() == ["912345678901234567", "912345678901234568", "3"]
    np.testing.assert_array_equal(table["price"], [1250, np.nan, 80])
    assert table["bathrooms"].tolist() == [1.5, 0.5, 0]
    assert table["n_amenities"].tolist() == [2, 0, 3]
    assert table["host_is_superhost"].tolist() == [True, False, pd.NA]
    assert set(table["neighbourhood"]) == {"North"}
    assert len(read_inside_airbnb(path, minimum_nights_below=None)) == 4


@pytest.mark.parametrize("column", ["price", "bathrooms_text", "amenities", "instant_bookable"])
def test_an_unreadable_cell_is_named(published, tmp_path, column):
    published.loc[2, column] = "2 or so"
    published.to_csv(tmp_path / "listings.csv", index=False)
    with pytest.raises(ValueError, match=f"Row 4, column '{column}': '2 or so'"):
        read_inside_airbnb(tmp_path / "listings.csv")


def test_the_summary_file_is_told_from_the_detailed_one(published, tmp_path):
    published[["id", "room_type", "price"]].to_csv(tmp_path / "listings.csv", index=False)
    with pytest.raises(ValueError, match="detailed file"):
        read_inside_airbnb(tmp_path / "listings.csv")


def test_boston_has_its_known_figures(shared):
    path = shared / "data" / "airbnb_boston_2021-12.csv.gz"
    table, raw = read_inside_airbnb(path, minimum_nights_below=None), pd.read_csv(path)
    assert len(table) == 3349 and len(read_inside_airbnb(path)) == 1306
    assert table["price"].isna().sum() == 4 and table["price"].max() == 10_000
    assert table["price"].fillna(0).median() == 126
    assert table["host_is_superhost"].isna().sum() == 325
    assert table["review_scores_rating"].isna().sum() == 999
    assert table["bathrooms"].isna().sum() == raw["bathrooms_text"].isna().sum()
    assert table["n_amenities"].tolist() == raw["amenities"].map(json.loads).map(len).tolist()
    assert "host_race" not in table
