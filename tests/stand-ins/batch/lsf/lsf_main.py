#!/usr/bin/python3 -B
"""Every command in bin/ is a link to this file."""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from lsf_commands import controlling, listing, machine, submitting

    commands = {
        "bsub": submitting.bsub,
        "blaunch": submitting.blaunch,
        "bjobs": listing.bjobs,
        "bhist": listing.bhist,
        "bkill": controlling.bkill,
        "bstop": controlling.bstop,
        "bresume": controlling.bresume,
        "bmod": controlling.bmod,
        "lsid": machine.lsid,
        "bparams": machine.bparams,
        "bqueues": machine.bqueues,
        "bhosts": machine.bhosts,
        "lshosts": machine.lshosts,
    }
    commands[Path(sys.argv[0]).name](sys.argv[1:])


if __name__ == "__main__":
    main()
