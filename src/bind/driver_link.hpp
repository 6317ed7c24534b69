#pragma once

#include "model/rank_setup.hpp"
#include "record/reports.hpp"
#include "sys/files.hpp"

namespace launch {

/// A rank's ways to the driver of its step.
class DriverLink {
 public:
  DriverLink(std::string reports, const Environment& environment);

  /// A local rank's own channel for output 1 or 2, since a starter forwards blocks that can end in the middle of a
  /// line. Empty where there is none.
  sys::Descriptor output(int rank, int stream) const;
  /// By the first way that works: a local driver's pipe, this node's file, or the starter's standard error.
  /// The lines of the last measurements go ahead of it. `ends_step` says whether a failure is to do that.
  bool deliver(const RankReport& report, const std::string& measurements, bool ends_step = true) const;
  /// Sends lines the same way while the rank runs, or drops them if that would mean waiting for a reader. In the file,
  /// each takes the place of the one at its position in the last call.
  void publish(const Words& lines);
  /// Sends one line by the first way that works.
  void send(const std::string& line) const;
  /// Sends it without touching a file system, which may hang.
  void send_by_stream(const std::string& line) const;
  bool add_to_file(const std::string& lines) const;

  /// Whether it falls to this rank to end the step. Of those that share a file system, it does to one.
  bool claim_abort() const;

  /// Tells the driver to give the keys back to the user's terminal.
  void release_terminal() const;

 private:
  sys::Descriptor open_drivers(const std::string& fd) const;

  std::string node_file() const;
  bool rewrite(std::size_t position, std::string line);

  struct Place {
    std::int64_t offset = 0;
    std::size_t bytes = 0;
  };
  std::vector<Place> places_;
  std::string reports_;
  Words collector_;  ///< The parts of collector_variable.
};

}  // namespace launch
