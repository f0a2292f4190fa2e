#!/usr/local/bin/python
"""as-folder-owner FOLDER COMMAND...: run COMMAND as the user who owns FOLDER, and give them the working directory.

On Linux a bind mount keeps the host's owners, and Docker creates a missing one for root. The image's own user could
not write a report there, and the person who asked for it could not delete one that root wrote.
"""

import os
import sys


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: as-folder-owner FOLDER COMMAND...")
    folder, *command = sys.argv[1:]
    owner = os.stat(folder)
    # With Docker Desktop and rootless engines the host's user already appears as root.
    if os.getuid() == 0 and owner.st_uid != 0:
        if os.stat(".").st_uid == 0:
            os.chown(".", owner.st_uid, owner.st_gid)
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
