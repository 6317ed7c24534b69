#pragma once

#include <map>
#include "sys/file_tree.hpp"

namespace launch {

/// The files that launch pull has put in a project, from one host. They are results there, and no code of the user's.
class PulledFiles {
 public:
  /// From the file at `path`, which may be missing. Its format is launch-pulled-1.
  explicit PulledFiles(std::string path);

  /// `name` is below the project's root. With `is_there`, the project on the host has a file of that name too.
  void add(const std::string& name, const std::string& id, const sys::FileFacts& facts, bool is_there);
  bool is_there(const std::string& name) const { return entries_.at(name).is_there; }
  void forget(const std::string& name) { entries_.erase(name); }
  bool has(const std::string& name, const std::string& id) const;
  /// The same without reading the file, so a mere touch counts as a change.
  bool is_untouched(const std::string& name, const sys::FileFacts& facts) const;
  Words names() const;

  void save() const;

 private:
  struct Entry {
    std::string id;
    std::string stamp;
    bool is_there = true;
  };

  std::string path_;
  std::map<std::string, Entry> entries_;
};

}  // namespace launch
