"""How jobs are run: queue threads, child processes, the runner and the sweep."""
