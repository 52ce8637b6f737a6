"""A tiny program, and scripts that use it in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from workbench.runtime import Program, open_backend

ANSWER = Program('extern "C" __global__ void answer(int* output) { *output = 42; }\n')


def answer(backend_name):
    backend = open_backend(backend_name)
    with backend.queue() as queue:
        output = queue.allocate(4)
        queue.launch(backend.kernel(ANSWER, "answer"), 1, 1, output)
        return int(queue.to_host(output, 1, np.int32)[0])


def start(script, **environment):
    """`script` may use what this module defines."""
    path = os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)])
    return subprocess.Popen(
        [sys.executable, "-c", f"from fault_support import *\n{script}"],
        env=os.environ | {"PYTHONPATH": path} | {k: str(v) for k, v in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(script, **environment):
    return start(script, **environment).communicate()[0].strip()


def shell_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
