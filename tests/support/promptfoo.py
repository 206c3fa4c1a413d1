"""The real promptfoo from npm, with everything switched off that would contact another host."""

import os
import subprocess

PACKAGE = "promptfoo@0.126.0"
NODE = "nodejs=22"
_SWITCHED_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


def install_node(prefix, *others):
    command = ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, NODE, *others], check=True)


def install(prefix):
    """Into a folder that `install_node` has made."""
    command = [prefix / "bin/npm", "install", "--global", "--silent", "--prefix", prefix, "--ignore-scripts"]
    subprocess.run([*command, PACKAGE], check=True, env=os.environ | variables(prefix, prefix / "data"))


def variables(prefix, data_folder):
    return {f"PROMPTFOO_DISABLE_{name}": "1" for name in _SWITCHED_OFF} | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PROMPTFOO_CONFIG_DIR": str(data_folder),
    }
