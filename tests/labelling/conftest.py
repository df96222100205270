import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def topics():
    """Texts of three topics. Each has 60 words of its own, so a few labelled texts show only some of them."""
    random, names = np.random.default_rng(0), np.array(["art", "food", "sport"])
    words = np.array(["".join(random.choice(list("bdfgklmnprstaeiou"), 7)) for _ in range(220)])
    y = np.arange(1500) % 3
    texts = [
        " ".join(words[[*(60 * c + random.integers(60, size=3)), *random.integers(220, size=4)]]) for c in y
    ]
    return pd.DataFrame({"id": [f"t{i:04}" for i in range(len(y))], "text": texts, "topic": names[y]})
