"""A stand-in for a ROCm program that stand_in_rocprofv3.py can attach to. It runs until it gets SIGTERM.

    stand_in_gpu_program.py ROCM SOCKETS [LIBRARY...]

It maps empty files under the names of ROCm's libraries, and prints a line of JSON for each thing that happens to it.
As rocprofiler-sdk's tool does, it writes the files itself, and aborts if it cannot, or if a later attachment asks
for something else than the first.
"""

import json
import mmap
import os
import signal
import socket
import sys
from argparse import Namespace
from pathlib import Path

from stand_in_rocprofv3 import record

rocm, sockets = Path(sys.argv[1]), Path(sys.argv[2])
mapped = []


def load(name):
    with open(rocm / "lib" / name, "rb") as file:
        mapped.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def tell(event, **facts):
    print(json.dumps({"event": event, "pid": os.getpid(), **facts}), flush=True)


for name in ("libhsa-runtime64.so.1", *sys.argv[3:]):
    load(name)
if os.environ.get("ROCP_TOOL_ATTACH") == "1" and (rocm / "lib/librocprofiler-sdk-attach.so").exists():
    load("librocprofiler-sdk-attach.so")
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
server = socket.socket(socket.AF_UNIX)
server.bind(str(sockets / str(os.getpid())))
server.listen()
tell("started")
first, session = None, 0
while True:
    link = server.accept()[0]
    with link, link.makefile() as lines:
        if message := json.loads(lines.readline()):
            options, groups = Namespace(**message["options"]), message["groups"]
            services = (groups, options.kernel_trace, options.runtime_trace, options.kernel_include_regex)
            first = first or services
            if services != first:
                os.abort()
            # The newer versions number the files of each later attachment.
            if session and "attach_sync_output" in options:
                options.output_file += f"_{session}"
            session += 1
            load("rocprofiler-sdk/librocprofiler-sdk-tool.so")
            load("librocprofiler-sdk.so")
            tell("attached", **message)
        else:
            record(options, options.output_directory, groups)
            tell("detached")
