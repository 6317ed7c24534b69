#pragma once

#include "record/record.hpp"
#include "sys/file_tree.hpp"

namespace launch {

/// The files that a run has written, by their paths below the project's root.
struct RunOutputs {
  std::map<std::string, std::string> sources;  ///< Where each is now.
  Words replaced;                              ///< It wrote these, but a later run has too, or they are gone.
  Words later;                                 ///< In a linked directory, those that have changed since it ended.
  Words shared;                                ///< Of `sources`, those that a run beside it may have written.
  Words changed;                               ///< Of `sources`, those that something else has changed since.
  Words by_time;                               ///< Of `sources`, those of which only the time says that it wrote them.
  Words outside;                               ///< It wrote these outside the project. They are absolute.
};

/// `paths` are below the root, and an empty one is the whole project. What the job wrote by an absolute path or in a
/// linked directory is known only by its time.
RunOutputs find_run_outputs(const Record& record, const Words& paths);

}  // namespace launch
