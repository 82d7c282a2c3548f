"""Short jobs beside the main thread."""

from concurrent.futures import ThreadPoolExecutor

# Idle threads are used again: starting two for every turn cost a tenth of a long loop's time.
# The limit is never meant to be reached, since callers bound their own work.
submit = ThreadPoolExecutor(max_workers=100_000).submit
