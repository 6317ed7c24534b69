#pragma once

#include <set>
#include "snapshot/frozen_files.hpp"
#include "sys/claim.hpp"

namespace launch {

/// Holds the bytes of a user's snapshots, each file once, under its id. Only its owner can read it.
///
/// A tree is an object too: the ids of the pages of a list of files, a line each.
class Store {
 public:
  explicit Store(std::string directory) : directory_(std::move(directory)) {}
  /// The one for the runs that go to this output directory.
  static Store in(const std::string& output_directory);
  static Store of_snapshot(const std::string& snapshot_directory);

  const std::string& directory() const { return directory_; }
  /// Makes the store if need be. Hold the claim from adding objects until a snapshot names them, or `sweep` may take
  /// them.
  sys::Claim claim() const;

  std::string object_path(std::string_view object) const;
  bool has(const FrozenFile& file) const;
  bool has_bytes(const std::string& id) const;

  /// Passes all of something's bytes to the function that it is given.
  using Bytes = std::function<void(const sys::TakeBlock&)>;
  /// Returns `file` with the id and size of the bytes that came, which for a file that is being edited may be new.
  FrozenFile add(FrozenFile file, const Bytes& bytes) const;
  /// Returns their id.
  std::string add_bytes(std::string_view bytes) const;
  /// Stores the list alone, and returns the tree's id.
  std::string add_tree(const FrozenFiles& files) const;
  /// Adds what it lacks of `files`, from another store.
  void take_over(const FrozenFiles& files, const Store& from) const;

  /// These throw where an object is gone or damaged; `read` does so after the last block.
  void read(const FrozenFile& file, const sys::TakeBlock& take) const;
  std::string read_bytes(const std::string& id) const;
  Words pages_in(const std::string& tree) const;
  FrozenFiles read_tree(const std::string& tree, std::string_view directory = "") const;

  /// Makes `path`, with the file's permissions and that time. A link gets its target as it was.
  void write_out(const FrozenFile& file, const std::string& path, std::int64_t modified_ns) const;

  /// The directories of its snapshots.
  Words snapshots() const;
  /// Removes each object that none of these trees has.
  void keep_only(const std::set<std::string>& trees, sys::Claim& claim) const;

 private:
  Error damage() const;

  std::string directory_;
};

}  // namespace launch
