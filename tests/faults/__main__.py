"""kill -9 at random moments: python -m tests.faults --kills 200"""

import argparse
import sys

from tests.faults.kills import SCENES, campaign

parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
given = parser.parse_args()

tallies = campaign(given.scenes, given.kills, given.seed)
print(
    "| Killed during | Kills | Faults | Left a draft until the next start | Reply lost, at most |"
)
print("|---|---|---|---|---|")
for name, tally in tallies.items():
    print(f"| {name} | {tally.kills} | {len(tally.faults)} | {tally.drafts} | {tally.lag:.2f} s |")
faults = [fault for tally in tallies.values() for fault in tally.faults]
sys.exit("\n\n".join(faults) or 0)
