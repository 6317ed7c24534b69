#pragma once

#include <string_view>
#include <vector>

#include "base/text.hpp"

/// What the words of one command say: which is its program, and which a shell will run.
namespace launch {

/// The name of a program without its directory and version: python, for /usr/bin/python3.11.
std::string plain_name(std::string_view program);

/// Whether `program` is sh, bash or another shell that quotes as they do.
bool is_posix_shell(std::string_view program);

/// The same, or a shell of another kind.
bool is_shell(std::string_view program);

/// Where the program may stand in `command`, behind those that only run another, as in: env A=1 taskset -c 0 ./app.
/// The word after one of their options may be its value, so there can be several places.
std::vector<std::size_t> program_places(const Words& command);

/// A signal in lower case and without the dashes and SIG, from words such as -9, -SIGINT and --signal=KILL.
std::string plain_signal(const std::string& word);

/// Where `command` runs kill, pkill or killall: the words that may name its signal, as `plain_signal` gives them.
/// "term" is always among them. Nothing for another command, or for kill -0 and kill -l, which only ask.
Words kill_signals(const Words& command);

/// A word of a command that a shell will run, as in: env A=1 bash -lc TEXT.
struct ShellText {
  std::size_t position = 0;
  bool is_posix = true;
  std::size_t shell = 0;  ///< Where the program stands that is given it.
};

std::vector<ShellText> find_shell_texts(const Words& command);

}  // namespace launch
