#pragma once

#include <optional>
#include <string>

#include "model/rank_setup.hpp"
#include "sys/files.hpp"

namespace launch {

/// The beginning of a pipe that had not ended when the job started. Most programs read no input, and they run as
/// usual. One that reads to the end of this has missed the rest, and must not succeed.
class OpenInput {
 public:
  /// Nothing where the job has its whole input.
  static std::optional<OpenInput> find(const WatchSetup& setup);

  /// It shares our offset.
  sys::Descriptor for_program() const;

  /// Whether the program has read all that there is.
  bool is_used_up() const;

  /// Why the job fails then.
  static std::string complaint();

 private:
  OpenInput(const WatchSetup& setup, const std::string& bytes);

  /// Whether any data has come through the pipe by now.
  bool has_data() const;

  const WatchSetup* setup_;
  sys::Descriptor copy_;
};

}  // namespace launch
