#include "sys/claim.hpp"
#include <fcntl.h>
#include <fmt/core.h>
#include <algorithm>
#include "sys/file_tree.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/shared_files.hpp"
#include "sys/signals.hpp"

namespace launch::sys {
namespace {

constexpr double claim_silence_seconds = 60;

std::string holder_text(int pid) { return fmt::format("{} {} {} {}\n", host_name(), boot_id(), pid, start_ticks(pid)); }

bool has_holder_died(const std::string& text) {
  const Words words = split_on_space(text);
  if (words.size() != 4 || !text.ends_with('\n') || words[0] != host_name()) return false;
  return holder_text(static_cast<int>(decimal(words[2]).value_or(0))) != text;
}

bool try_to_claim(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno != EEXIST) throw system_error("write " + path, "free some space, or check the permissions there");
  // On a full disk it stays empty, and still is a claim.
  if (file) write_all(file.get(), holder_text(own_pid()));
  return static_cast<bool>(file);
}

}  // namespace

Claim::Claim(std::string path) : path_(std::move(path)), renewed_at_(steady_seconds()) {
  std::string last_stamp;
  for (double pause_seconds = 0.01; !try_to_claim(path_); pause_seconds = std::min(1.0, 1.3 * pause_seconds)) {
    const std::string stamp = file_stamp(path_);
    const std::string holder = try_read_now(path_).value_or("");
    if (std::exchange(last_stamp, stamp) != stamp) renewed_at_ = steady_seconds();
    const bool is_abandoned = has_holder_died(holder) || steady_seconds() > renewed_at_ + claim_silence_seconds;
    if (is_abandoned && file_stamp(path_) == stamp && remove_file(path_)) continue;
    if (has_stop_signal()) {
      throw Error("a signal came while another launch held " + path_, "run the command again", exit_status::failed);
    }
    wait_to_read({}, pause_seconds);
  }
  renewed_at_ = steady_seconds();
}

Claim::~Claim() { remove_file(path_); }

void Claim::renew() {
  if (steady_seconds() < renewed_at_ + 1) return;
  renewed_at_ = steady_seconds();
  touch(path_);
}

}  // namespace launch::sys
