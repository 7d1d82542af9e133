# SPDX-License-Identifier: Apache-2.0
"""Real checkpoints, and the load_share example as a program."""

import os
import re
import subprocess
from pathlib import Path

from huggingface_hub import hf_hub_download

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"  # Llama's names, with 9 heads and 3 KV heads
HEAD_SIZE = 64  # of both
VOCABULARY_MULTIPLE = 64


def download(model: str) -> Path:
    return Path(hf_hub_download(model, "model.safetensors"))


def load_share(checkpoint: Path, rank: int, ranks: int, *options: str | Path) -> float:
    """Gives the seconds from opening the file to closing it, as the program measures them."""
    numbers = map(str, (rank, ranks, HEAD_SIZE))
    command = [os.environ["SHARDMATH_LOAD_SHARE"], checkpoint, *numbers, *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(re.findall(r"in (\S+) s", output)[0])
