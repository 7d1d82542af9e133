// SPDX-License-Identifier: Apache-2.0
// Catch2 v2 is one header, with its main() behind a macro.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
