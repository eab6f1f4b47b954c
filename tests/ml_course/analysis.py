"""Exercises on k-means, a pandas analysis and a held-out score."""

import numpy as np
import pandas as pd

from tests.ml_course.classes import Exercise

SETUP = 'import numpy as np\nimport pandas as pd\nsales = pd.read_csv("sales.csv")'
REFERENCE = """
import numpy as np
import pandas as pd

def generate_blobs(rng):
    centers = 50 * np.eye(3) + rng.normal(size=(3, 3))
    return [(centers[np.arange(n) % 3] + rng.normal(size=(n, 3)), 3) for n in (12, 30)]

def generate_tables(rng):
    def draw(n):
        return pd.DataFrame({"town": rng.choice(list("abc"), n), "price": rng.uniform(1, 9, n)})
    return [(draw(n),) for n in (11, 17)]

def read_sales():
    return pd.read_csv("sales.csv")
"""
IMPORTS = (
    "from autograder import Value, check, check_answer, check_score, reference\n"
    'ref = reference("analysis")\n'
)
KMEANS = """
def kmeans(points, k):
    centers = points[:k]
    for _ in range(10):
        labels = np.linalg.norm(points[:, None] - centers, axis=2).argmin(axis=1)
        centers = np.array([points[labels == j].mean(axis=0) for j in range(k)])
    return centers, labels
"""
POLARS = 'import polars as pl\ntable = pl.read_csv("sales.csv")\n'
SHARES = "def shares(table):\n    return "
EXERCISES = [
    Exercise(
        "kmeans",
        "Write `kmeans(points, k)`, which returns the centres and each point's label.",
        KMEANS,
        IMPORTS + 'check(kmeans, on=ref.generate_blobs, compare=("unordered_rows", "clusters"))',
        (
            KMEANS.replace("points[:k]", "points[:k][::-1]"),
            KMEANS.replace("return centers, labels", "return [list(centers), list(labels + 1)]"),
            KMEANS.replace("points[:k]", "points[-k:]").replace(", labels\n", ", map(str, labels)"),
        ),
        {
            KMEANS.replace("return centers", "return points[:k]"): "one of many right results",
            KMEANS.replace(", labels\n", ", labels > 0"): "kmeans(",
        },
    ),
    Exercise(
        "means",
        "Compute `means`, the mean price by town and year.",
        'means = sales.groupby(["town", "year"])["price"].mean()',
        IMPORTS + 'key = ref.read_sales().groupby(["town", "year"])["price"].mean()\n'
        "check_answer(means, Value(key))",
        (
            'means = sales.groupby(["year", "town"])[["price"]].mean()',
            'means = sales.groupby(["town", "year"], as_index=False)["price"].mean()',
            POLARS + 'means = table.group_by("year", "town").agg(pl.col("price").mean())',
        ),
        {
            'means = sales.groupby(["town", "year"])["price"].sum()': "values: `Ely, 2025`",
            'means = sales.groupby(["town", "year"]).mean()': "Unexpected columns: `rooms`",
        },
    ),
    Exercise(
        "top",
        "Select `top`, the five sales with the highest price.",
        'top = sales.nlargest(5, "price")',
        IMPORTS + 'check_answer(top, Value(ref.read_sales().nlargest(5, "price")))',
        (
            'top = sales.nlargest(5, "price").reset_index(drop=True)',
            'top = sales.sort_values("price").tail(5)',
            POLARS + 'top = table.top_k(5, by="price")',
        ),
        {
            'top = sales.nsmallest(5, "price").reset_index(drop=True)': "not right",
            'top = sales.nlargest(5, "price")[["town", "price"]]': "columns: `year`, `rooms`",
        },
    ),
    Exercise(
        "shares",
        "Write `shares(table)`, which returns each town's share of the total price.",
        SHARES + 'table.groupby("town")["price"].sum() / table["price"].sum()',
        IMPORTS + "check(shares, on=ref.generate_tables)",
        (SHARES + '(table.pivot_table("price", "town", aggfunc="sum") / sum(table.price))[::-1]',),
        {
            SHARES + 'table["town"].value_counts(normalize=True)': "Rows with wrong values: `",
            SHARES + '(table.groupby("town").sum() / table.price.sum())[1:]': "Missing rows: `",
        },
    ),
    Exercise(
        "predict",
        "Write `predict(rooms)`, which estimates a price.",
        "def predict(rooms):\n    return 50 * rooms",
        IMPORTS + "error = np.abs(predict(np.array([1, 3])) - [50, 150]).mean()\n"
        'check_score(error, zero_at=25, full_at=5, name="error")',
        ("predict = lambda rooms: 51 * rooms",),
        {"predict = lambda rooms: rooms": "Measured error: 98."},
    ),
]


def write_files(course):
    """Write the data and the reference that `EXERCISES` read."""
    rng, indices = np.random.default_rng(0), np.arange(24)
    sales = {
        "town": np.array(["Ely", "Rye", "Wells"])[indices % 3],
        "year": 2025 + indices % 2,
        "rooms": rng.integers(1, 6, 24),
        "price": rng.uniform(50, 300, 24).round(2),
    }
    course.write_file("source/hw/sales.csv", pd.DataFrame(sales).to_csv(index=False))
    course.write_file("solutions/reference/analysis.py", REFERENCE)
