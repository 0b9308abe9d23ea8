import multiprocessing
import threading

import pytest

from depth_completion_ros.base.threads import in_parallel


def meet(_):
    """Ends only if two jobs run at once."""
    barrier = threading.Barrier(2, timeout=20)
    return sorted(in_parallel(lambda _: barrier.wait(), range(2), 2))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_keep_their_order_also_when_jobs_start_jobs(threads):
    table = in_parallel(lambda row: in_parallel(lambda column: row * column, range(4), threads), range(9), threads)
    assert table == [[row * column for column in range(4)] for row in range(9)]


def test_an_error_reaches_the_caller_and_the_helpers_go_on():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number, range(-20, 20), 2)
    assert meet(None) == [0, 1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_helpers_of_its_own():
    assert meet(None) == [0, 1]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(meet, [None]) == [0, 1]
