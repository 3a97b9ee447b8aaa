"""Concurrent syncs, fetches, puts and gets under faults, and their audit."""
