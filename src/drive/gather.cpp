#include <fmt/core.h>

#include <csignal>

#include "launch/drive/local_ranks.hpp"
#include "launch/sys/descendants.hpp"
#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"
#include "launch/sys/signals.hpp"

namespace launch {
namespace {

struct Source {
  sys::Channel channel;  ///< We keep the writing end too, for ranks to open through /proc.
  int stream;
  LineBuffer lines;
};

class Gatherer {
 public:
  explicit Gatherer(const Gathering& gathering) : on_terminal_(sys::is_terminal(1)), has_ranks_(gathering.ranks > 0) {
    sys::allow_open_files(256 + 12 * gathering.ranks);
    if (!gathering.log.empty()) log_ = sys::open_to_append(gathering.log);
    // The starter's own pair comes last.
    for (int rank = 0; rank <= gathering.ranks; ++rank) {
      const std::string label = gathering.label && rank < gathering.ranks ? fmt::format("{}: ", rank) : "";
      for (const int stream : {1, 2})
        sources_.push_back({sys::open_channel(stream == 1 && on_terminal_), stream, LineBuffer(label)});
    }
  }

  int run(const std::string& variable, const Words& argv) {
    sys::SignalQueue signals(sys::job_signals());
    Words writers;
    std::vector<int> readers;
    for (const auto& source : sources_) {
      writers.push_back(std::to_string(source.channel.writer.get()));
      readers.push_back(source.channel.reader.get());
    }
    readers.push_back(signals.fd());
    writers.resize(writers.size() - 2);
    Command command{argv};
    if (has_ranks_) command.env.set[variable] = fmt::format("{}:{}", sys::own_pid(), join(writers, ","));
    const int pid =
        sys::spawn(command, {-1, sources_.end()[-2].channel.writer.get(), sources_.back().channel.writer.get()});

    std::optional<sys::Ending> ending;
    while (!ending || ending->pid != pid) {
      // Someone at a terminal has to see a prompt, though it ends no line.
      const auto ready = sys::wait_to_read(readers, on_terminal_ ? 1 : -1);
      if (ready.empty()) flush();
      for (const int position : ready) {
        if (position < size_of(sources_)) {
          forward(sources_[position]);
        } else if (signals.next()) {
          ending = sys::reap();
        }
      }
    }
    // A process that a rank left behind may write for ever, so take no more than a pipe can hold.
    for (auto& source : sources_) {
      for (std::size_t taken = 0, last = 1; last > 0 && taken < (std::size_t{1} << 20); taken += last)
        last = forward(source);
    }
    flush();
    return ending->status();
  }

 private:
  std::size_t forward(Source& source) {
    const std::string_view bytes = sys::read_some(source.channel.reader.get(), buffer_);
    write(source.stream, has_ranks_ ? source.lines.add(bytes) : bytes);
    return bytes.size();
  }

  void flush() {
    for (auto& source : sources_) write(source.stream, source.lines.flush());
  }

  void write(int stream, std::string_view bytes) {
    if (log_) sys::write_all(log_.get(), bytes);
    if (!sys::write_all(stream, bytes) && errno == EPIPE && !std::exchange(unread_, true))
      sys::signal_descendants(SIGTERM);
  }

  bool on_terminal_;
  bool has_ranks_;
  bool unread_ = false;
  std::vector<Source> sources_;
  sys::Descriptor log_;
  std::string buffer_;
};

}  // namespace

std::string_view LineBuffer::add(std::string_view bytes) {
  constexpr std::size_t longest_line = std::size_t{4} << 20;
  // A carriage return ends a line too, or a progress bar would never show.
  const std::size_t whole = bytes.find_last_of("\n\r") + 1;
  if (whole == 0 && held_.size() < longest_line) {
    held_ += bytes;
    return {};
  }
  const std::string_view lines = release(bytes.substr(0, whole));
  held_ = bytes.substr(whole);
  return lines;
}

std::string_view LineBuffer::flush() {
  // Labelled output is text, and the next rank's label belongs at the start of a line.
  const std::string_view rest = release(!label_.empty() && is_holding() ? "\n" : "");
  held_.clear();
  return rest;
}

std::string_view LineBuffer::release(std::string_view bytes) {
  if (held_.empty() && label_.empty()) return bytes;
  held_ += bytes;
  if (label_.empty()) {
    ready_.swap(held_);
    return ready_;
  }
  ready_.clear();
  for (std::string_view rest = held_; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    ready_.append(mid_line_ ? "" : label_).append(line);
    mid_line_ = line.back() != '\n';
    rest.remove_prefix(line.size());
  }
  return ready_;
}

int gather_output(const Gathering& gathering, const Words& command) {
  return Gatherer(gathering).run(gathering.variable, command);
}

}  // namespace launch
