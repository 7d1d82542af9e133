# SPDX-License-Identifier: Apache-2.0
"""Moves sharded tensors over a torch.distributed group."""


def move_tensors() -> None:
    raise NotImplementedError
