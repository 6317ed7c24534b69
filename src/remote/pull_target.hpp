#pragma once

#include <optional>
#include "remote/pulled_files.hpp"
#include "snapshot/frozen_files.hpp"

namespace launch {

/// The project here, as launch pull may change it. No name or link that the other side sends is trusted.
class PullTarget {
 public:
  /// `sent` is the run's snapshot.
  PullTarget(std::string root, FrozenFiles sent, PulledFiles pulled);

  /// The files of the run's own directory have this in their names. They are not in the project there.
  void set_run_directory(std::string part) { run_directory_ = std::move(part); }

  /// Why no file may be written under that name; empty where one may.
  std::string objection(const std::string& name) const;
  /// The same for a link with that target.
  static std::string objection_to_link(const std::string& name, const std::string& target);

  /// Empty where there is no such file.
  std::string id_here(const std::string& name) const;

  using Bytes = std::function<void(const sys::TakeBlock&)>;
  /// Puts the file there, if what it replaces is as it was sent or as a pull left it. Otherwise it goes beside that,
  /// with `suffix` after its name. Returns the name that it got. A failure changes nothing.
  std::string put(const std::string& name, const sys::FileFacts& facts, const Bytes& bytes, const std::string& suffix);
  /// The file here is the same as there, so a later pull may replace it.
  void note_pulled(const std::string& name, const std::string& id, bool is_there = true);

  void save_list() const { pulled_.save(); }

 private:
  bool may_replace(const std::string& name, const std::string& new_id) const;

  std::string root_;
  FrozenFiles sent_;
  PulledFiles pulled_;
  std::string run_directory_;
};

}  // namespace launch
