// SPDX-License-Identifier: Apache-2.0
// The yardstick: a file that matches one std::regex.
#include <regex>
#include <string>

bool matches(const std::string& text) { return std::regex_match(text, std::regex("[a-z]+[0-9]*")); }
