#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "model/tasks.hpp"

/// Tokens such as %%VALUE%%, which stand for the values of tasks, sweeps and arrays.
namespace launch {

inline std::string token_for(const std::string& name) { return "%%" + name + "%%"; }

/// With each value in place of its token. A value that looks like a token stays as it is.
std::string with_values(std::string_view text, const TaskValues& values);

/// The same for the words of a command. Inside the text of `sh -c`, a value is quoted for where it stands, unless its
/// token is the whole text. Throws Error where no quoting would keep the value as text, and where it would break a
/// string in code such as that of `python -c`.
Words command_with_values(Words command, const TaskValues& values);

/// Whether `command` has a shell run a task's line as its whole text, as sh -c %%VALUE%% does.
bool runs_value_as_command(const Words& command);

/// Whether a shell reads `value` as text wherever it stands.
bool is_plain_value(std::string_view value);

/// The NAME of each %%NAME%% in `text` that is not among `defined`. Formats for date and patterns of SQL do not count.
Words undefined_tokens(std::string_view text, const Words& defined);

/// What a user writes to get the text %%NAME%%.
inline std::string escaped_token(const std::string& name) { return token_for(":" + name); }

/// With %%NAME%% in place of each escaped token.
std::string with_literal_tokens(std::string_view text);

}  // namespace launch
