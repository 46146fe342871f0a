"""Runs the peers beside Lanewise, and reports on and tracks the results. tools/bench.sh is the way in."""
