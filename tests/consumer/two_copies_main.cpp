// SPDX-License-Identifier: Apache-2.0
const char* round_trip();
const char* other_round_trip();

int main() { return round_trip() != nullptr && other_round_trip() != nullptr ? 0 : 1; }
