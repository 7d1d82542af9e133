# SPDX-License-Identifier: Apache-2.0
"""The exception for bad input."""


class Error(ValueError):
    """Why a call was refused. `code` is the name of the C++ ErrorCode, such as "gap"."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


Error.__module__ = "shardmath"
