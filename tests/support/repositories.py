"""Scratch git repositories, and two files of which one puts a finding in the other."""

import subprocess

MODEL = "import torch\ndef step(x: torch.Tensor):\n    if x.sum() > 0:\n        return x\n    return -x\n"
TRAIN = "import torch\nfrom model import step\nfast = torch.compile(step, fullgraph=True)\nfast(torch.ones(3))\n"


def git(*arguments):
    settings = ("user.name=t", "user.email=t@example.com", "commit.gpgsign=false", "protocol.file.allow=always")
    subprocess.run(["git", *(word for each in settings for word in ("-c", each)), *arguments], check=True)


def commit(project, files):
    for name, text in files.items():
        project.write(name, text)
    git("init", "-q")
    git("add", ".")
    git("commit", "-q", "--no-verify", "-m", "Change")
