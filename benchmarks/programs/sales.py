"""An ordinary pandas job: writes and reads CSV, cleans text, joins, groups and pivots."""

import io

import numpy as np
import pandas as pd

ROWS = 60_000

random = np.random.default_rng(1)
made = pd.DataFrame(
    {
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, ROWS), "D"),
        "shop": random.integers(0, 200, ROWS),
        "product": [f" Product-{number} " for number in random.integers(0, 3000, ROWS)],
        "price": random.random(ROWS).round(2),
    }
)
sales = pd.read_csv(io.StringIO(made.to_csv(index=False)), parse_dates=["day"])
sales["product"] = sales["product"].str.strip().str.lower()
shops = pd.DataFrame({"shop": range(200), "region": [f"region {n % 12}" for n in range(200)]})
sales = sales.merge(shops, on="shop").sort_values(["region", "day"])
by_month = sales.pivot_table("price", "region", sales["day"].dt.month, "sum")
best = sales.groupby("shop").apply(lambda shop: shop.nlargest(3, "price")["price"].mean())
print(by_month.shape, len(best), sales["product"].nunique(), "products")
