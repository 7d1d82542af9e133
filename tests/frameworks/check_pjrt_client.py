# SPDX-License-Identifier: Apache-2.0
"""Runs the client of examples/pjrt/ on the CPU plugin in XLA's wheel.

SHARDMATH_PJRT_BUILD lists the folders that hold a build of the client, between colons.
"""

import os
import subprocess
import sysconfig
from pathlib import Path


def main() -> None:
    plugin = Path(sysconfig.get_path("platlib"), "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
    for build in os.environ["SHARDMATH_PJRT_BUILD"].split(":"):
        print(f"The client of {build}")
        # A read of a buffer that never became ready waits forever.
        subprocess.run([Path(build, "pjrt_client").resolve(), plugin], check=True, timeout=600)


if __name__ == "__main__":
    main()
