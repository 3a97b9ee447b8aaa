"""Runs a command of PBS or of Torque. The path by which it was called says which."""

import getopt
import sys
from pathlib import Path

from pbs_commands import altering, controlling, pbs_listing, placing, submitting, torque_listing
from pbs_commands.site import Site


def main() -> None:
    called = Path(sys.argv[1])
    site = Site(program=called.name, is_torque=called.parent.parent.name == "torque")
    commands = {
        "qsub": submitting.qsub,
        "qstat": torque_listing.qstat if site.is_torque else pbs_listing.qstat,
        "pbsnodes": torque_listing.pbsnodes if site.is_torque else pbs_listing.pbsnodes,
        "qalter": altering.qalter,
        "qmove": altering.qmove,
        "pbs_tmrsh": placing.pbs_tmrsh,
        "pbsdsh": placing.pbsdsh,
        "qselect": pbs_listing.qselect,
        **dict.fromkeys(["qdel", "qhold", "qrls", "qsig"], controlling.change),
    }
    try:
        commands[site.program](site, sys.argv[2:])
    except getopt.GetoptError as error:
        site.fail(2, f"{error}\nusage: {site.program} [options]")


if __name__ == "__main__":
    main()
