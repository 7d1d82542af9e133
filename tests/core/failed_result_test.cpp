// SPDX-License-Identifier: Apache-2.0
// Reading a failed Result stops the program, and says why.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "support/test.hpp"

TEST_CASE("reading a failed Result prints its message and aborts") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGABRT, SIG_DFL);
    dup2(ends[1], STDERR_FILENO);
    const sm::Result<int> failed = sm::Error(sm::ErrorCode::kGap, "no shard holds [4,6)");
    _exit(*failed);
  }
  close(ends[1]);
  std::string printed;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) printed += letter;
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
  CHECK(printed.find("no shard holds [4,6)") != std::string::npos);
}
