#include "bind/pmi_relay.hpp"

#include <fmt/core.h>

#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

/// Only two replies have the number: "cmd=appnum appnum=-1\n" and "cmd=fullinit-response;appnum=-1;".
std::string with_program_number(std::string reply, int number) {
  constexpr std::string_view key = "appnum=";
  const bool has_number = reply.starts_with("cmd=appnum ") || reply.starts_with("cmd=fullinit-response;");
  const auto field = has_number ? reply.find(key) : std::string::npos;
  if (field == std::string::npos) return reply;
  const auto value = field + key.size();
  return reply.replace(value, reply.find_first_of(" ;\n", value) - value, std::to_string(number));
}

}  // namespace

PmiRelay::PmiRelay(int starters_fd, int program_number)
    : program_number_(program_number), starter_(sys::adopt_descriptor(starters_fd)) {
  auto [ours, programs] = sys::open_socket_pair();
  if (!ours) throw sys::system_error("open a socket for PMI", "raise ulimit -n", exit_status::failed);
  program_ = std::move(ours);
  inherited_ = sys::Descriptor(sys::keep_across_exec(programs.get()));
  sys::change_environment({{{"PMI_FD", std::to_string(inherited_.get())}}, {}});
}

void PmiRelay::pump() {
  if (!starter_) return;
  sys::write_all(starter_.get(), sys::read_some(program_.get(), buffer_));
  if (sys::wait_to_read({starter_.get()}, 0).empty()) return;
  const std::string_view bytes = sys::read_some(starter_.get(), buffer_);
  replies_ += bytes;
  pass_replies();
  if (!bytes.empty()) return;
  starter_ = {};
  program_ = {};
}

/// A reply of PMI-1 is a line. One of PMI-2 follows its length, which takes six characters.
void PmiRelay::pass_replies() {
  constexpr std::size_t header_bytes = 6;
  while (replies_.size() >= header_bytes) {
    const auto length = decimal(trim(std::string_view(replies_).substr(0, header_bytes)));
    const std::size_t end = length ? header_bytes + *length : replies_.find('\n') + 1;
    if (end == 0 || end > replies_.size()) return;
    const std::size_t start = length ? header_bytes : 0;
    const std::string reply = with_program_number(replies_.substr(start, end - start), program_number_);
    sys::write_all(program_.get(), length ? fmt::format("{:<6}{}", reply.size(), reply) : reply);
    replies_.erase(0, end);
  }
}

}  // namespace launch
