"""The supervisor of commands on Linux, which can put one under a write journal."""

from desktop_agent.system.platform.linux.journal.install import join
from desktop_agent.system.platform.posix import supervisor

if __name__ == "__main__":
    supervisor.main(join)
