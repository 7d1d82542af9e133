// SPDX-License-Identifier: Apache-2.0
// The state that a row-wise optimizer, such as row-wise Adagrad, keeps for an embedding table.
#pragma once

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// From a table's layout, gives that of its row-wise optimizer state as TorchRec keeps it: one value
// for each row of each column block. The shape is {blocks * rows}, with the blocks in column order,
// so the value for row r of block b is at b * rows + r. Shard i is the state of the table's shard
// i, in the same place, with one value for each of its rows. The table's replicas stay replicas.
//
// A value depends on its own block's gradients, so other blocks have no exact state. The layout
// remembers its blocks: a reshard or an all-to-all to the state of other blocks is kUnsupported,
// even if the shapes agree. Rows and ranks may change freely. A host buffer, or a layout that was
// made in another way, has no blocks to compare.
//
// Refuses a table that is not of rank 2 or has no columns, and columns that no shard holds (kGap).
// These are kUnsupported: a quantized table, partial sums or manual values, flat ranges, a shard
// with padding, several boxes or rows of no columns, and rows whose columns are cut differently.
Result<Layout> make_row_state_layout(const Layout& table);

SHARDMATH_NAMESPACE_END
