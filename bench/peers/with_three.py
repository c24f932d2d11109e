"""The work in three.js. Node runs `mixer.cjs`, which times its own steps."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np

from .work import DT, Played, Work

NOT_FOUND = 66  # the script's exit status


def play(work: Work) -> Played:
    node = shutil.which("node")
    if node is None:
        raise ModuleNotFoundError("no Node.js")
    arrays = {name: getattr(work, name) for name in ("rotations", "pelvis", "phases", "weights")}
    arrays |= {"parents": work.skeleton.parents, "offsets": work.skeleton.offsets}
    request = {"dt": DT, "steps": work.steps} | {name: array.tolist() for name, array in arrays.items()}
    script = Path(__file__).with_name("mixer.cjs")
    done = subprocess.run([node, script], input=json.dumps(request), capture_output=True, text=True)
    if done.returncode == NOT_FOUND:
        raise ModuleNotFoundError("no three.js")
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "Error" in line]
        raise ChildProcessError(errors[0] if errors else f"Node ended with status {done.returncode}")
    reply = json.loads(done.stdout)
    return Played(reply["version"], reply["seconds"], np.array(reply["positions"]))
