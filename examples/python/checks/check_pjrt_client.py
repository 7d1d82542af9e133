"""Runs the client of examples/pjrt/ on the CPU plugin in XLA's wheel.

SHARDMATH_PJRT_BUILD names the folder that holds the client.
"""

import os
import subprocess
import sysconfig
from pathlib import Path


def main() -> None:
    client = Path(os.environ["SHARDMATH_PJRT_BUILD"], "pjrt_client").resolve()
    plugin = Path(sysconfig.get_path("platlib"), "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
    # A read of a buffer that never became ready waits forever.
    subprocess.run([client, plugin], check=True, timeout=600)


if __name__ == "__main__":
    main()
