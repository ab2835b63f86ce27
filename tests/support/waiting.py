import time


def eventually(condition, seconds=90):
    """Returns the first true value of `condition`. The limit is only there to end a failed test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds}s"
        time.sleep(0.03)
    return value
