import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deploy.run.history import History, Table


@given(most=st.integers(1, 20), sizes=st.lists(st.integers(0, 70), max_size=20))
def test_a_table_keeps_an_even_sample_across_saves(most, sizes):
    table, total = Table(most, ["number"]), 0
    for size in sizes:
        table.extend(number=np.arange(total, total + size))
        total += size
        record, table = table.to_record(), Table(most, ["number"])
        table.load_record(record)
    assert table.rows["number"].tolist() == list(range(0, total, table.stride))
    assert min(total, most // 2) <= len(table.rows) <= most


def test_a_week_of_history_is_small_and_exact_past_two_to_the_32():
    history = History()
    for table in ("progress", "episodes", "evaluations"):
        history[table].extend(seconds=2**40 + np.arange(7 * 86_400 * 10))
    saved = history.encode()
    assert len(saved) < 5 * 2**20
    progress = History(saved)["progress"]
    assert progress.rows["seconds"][1] == 2**40 + progress.stride
