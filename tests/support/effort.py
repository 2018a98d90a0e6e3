"""A measure of work that does not depend on how busy the machine is."""

import cProfile
import pstats


def calls_made(work, *arguments):
    """What `work` returns, and how many functions it called, the built-in ones included."""
    profile = cProfile.Profile()
    result = profile.runcall(work, *arguments)
    return result, pstats.Stats(profile).total_calls
