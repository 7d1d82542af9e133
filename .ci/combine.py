# SPDX-License-Identifier: Apache-2.0
"""Prints one C++ unit that holds many, each in a namespace, so that headers are read only once.

combine.py --sources FILE...   the files themselves, for clang-tidy
combine.py --docs PAGE...      the pages' C++ blocks, with a main() that runs theirs
"""

import argparse
import re
from pathlib import Path

INCLUDE = re.compile(r'^#include ([<"])(.+)[>"].*$', re.MULTILINE)
# A test of __has_include does not count: what it guards must not land inside a namespace.
CONDITIONAL = re.compile(r"^#if(?! __has_include).*?^#endif", re.MULTILINE | re.DOTALL)
NAMESPACE = re.compile(r"^namespace (\w+) \{", re.MULTILINE)
BLOCK = re.compile(r"^```cpp\n(.*?)^```", re.MULTILINE | re.DOTALL)
# What has a meaning only outside any namespace.
GLOBAL = re.compile(r'operator new\S*\(|extern "C"|NB_MODULE')


def hoisted_includes(text: str, folder: Path) -> str:
    lines = []
    for match in INCLUDE.finditer(CONDITIONAL.sub("", text)):
        is_beside = match[1] == '"' and (folder / match[2]).exists()
        lines.append(f'#include "{(folder / match[2]).resolve()}"' if is_beside else match[0])
    return "\n".join(lines)


def combine_sources(paths: list[Path]) -> str:
    heads, bodies = [], []
    for number, path in enumerate(paths):
        text = path.read_text(encoding="utf-8")
        # A file may ask for a header only if it is there. One that it needs still fails below.
        for line in hoisted_includes(text, path.parent).splitlines():
            heads.append(f"#if __has_include({line.split()[1]})\n{line}\n#endif")
        body = f'#include "{path.resolve()}"  // NOLINT(bugprone-suspicious-include)'
        if not GLOBAL.search(text):
            reopened = sorted(set(NAMESPACE.findall(text)))
            heads += [f"namespace {name} {{}}" for name in reopened]
            usings = [f"namespace {name} {{ using namespace ::{name}; }}" for name in reopened]
            body = "\n".join([f"namespace unit_{number} {{", *usings, body, "}"])
        bodies.append(body)
    return "\n".join(heads + bodies)


def combine_docs(paths: list[Path]) -> str:
    heads, calls = ["#include <cstdio>"], []
    bodies: list[str] = []
    for path in paths:
        page = path.read_text(encoding="utf-8")
        for block in BLOCK.finditer(page):
            line = page.count("\n", 0, block.start(1)) + 1
            name = f"block_{len(bodies)}"
            heads.append(hoisted_includes(block[1], path.parent))
            code = INCLUDE.sub("", block[1])
            # Only the real main() may end without a return.
            main = re.compile(r"^(int main\(\) \{.*?^)\}", re.MULTILINE | re.DOTALL)
            code, main_count = main.subn(r"\1return 0; }", code)
            bodies.append(f'namespace {name} {{\n#line {line} "{path}"\n{code}}}')
            if main_count:
                calls.append(f'if ({name}::main() != 0) return std::puts("{path}:{line}"), 1;')
    return "\n".join([*heads, *bodies, "int main() {", *calls, "}"])


def main() -> None:
    parser = argparse.ArgumentParser()
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--sources", nargs="+", type=Path)
    kind.add_argument("--docs", nargs="+", type=Path)
    arguments = parser.parse_args()
    print(combine_docs(arguments.docs) if arguments.docs else combine_sources(arguments.sources))


if __name__ == "__main__":
    main()
