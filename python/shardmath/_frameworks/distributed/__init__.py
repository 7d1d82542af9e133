# SPDX-License-Identifier: Apache-2.0
"""The parts of move_tensors. Importing any of them imports torch."""
