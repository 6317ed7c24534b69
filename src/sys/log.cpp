#include "sys/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch::log {
namespace {

bool is_quiet = false;
bool has_live_line = false;

void write(spdlog::level::level_enum level, std::string_view text) {
  static const auto sink = [] {
    const bool colour = sys::is_terminal(2) && value_of(sys::current_environment(), "NO_COLOR").empty();
    return std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>(colour ? spdlog::color_mode::automatic
                                                                            : spdlog::color_mode::never);
  }();
  static spdlog::logger logger("launch", sink);
  if (!sys::await_room(2)) return;
  clear_live_line();
  logger.set_pattern(level == spdlog::level::info ? "%n: %v" : "%n: %^%l:%$ %v");
  logger.log(level, text);
}

}  // namespace

void result(std::string_view text) {
  if (!sys::write_all(1, text))
    throw sys::system_error("write to standard output", "check where it goes", exit_status::failed);
}

void result_if_long(std::string& text) {
  if (text.size() < (std::size_t{1} << 16)) return;
  result(text);
  text.clear();
}

void aside(std::string_view bytes) {
  if (bytes.empty()) return;
  clear_live_line();
  sys::write_all(2, bytes);
}

void note(std::string_view text) {
  if (!is_quiet) write(spdlog::level::info, text);
}

void always_note(std::string_view text) { write(spdlog::level::info, text); }

void warning(std::string_view text) { write(spdlog::level::warn, text); }

void warnings(const Words& texts) {
  for (const auto& text : texts) warning(text);
}

void error(std::string_view text) { write(spdlog::level::err, text); }

void error(const Error& error) { write(spdlog::level::err, std::string(error.what()) + "\n  " + error.way_out()); }

void be_quiet() { is_quiet = true; }

void live_line(std::string_view text) {
  if (is_quiet || !sys::await_room(2)) return;
  sys::write_all(2, fmt::format("\r{}\033[K", text.substr(0, sys::terminal_columns(2) - 1)));
  has_live_line = true;
}

void clear_live_line() {
  if (std::exchange(has_live_line, false) && sys::await_room(2)) sys::write_all(2, "\r\033[K");
}

}  // namespace launch::log
