#pragma once

#include <algorithm>
#include "record/record.hpp"
#include "settings/request.hpp"

namespace launch {

/// What launch rerun is to do differently.
struct Changes {
  std::string spec;  ///< Empty for the same.
  std::vector<SettingText> flags;
  bool only_failed = false;
  std::vector<SettingText> counts;  ///< -N and --ntasks-per-node, which change a part of the SPEC.

  bool has_size() const { return !spec.empty() || !counts.empty(); }
  /// With --snapshot or --no-snapshot, today's code is to run.
  bool chooses_code() const {
    return std::any_of(flags.begin(), flags.end(), [](const SettingText& flag) { return flag.name == "snapshot"; });
  }
};

/// A kind of work's part in launch rerun, and in the command that launch status shows. By default it repeats all of
/// the run with its recorded words.
class Repeating {
 public:
  virtual ~Repeating() = default;

  /// False for a run that the user gave nothing to run.
  virtual bool can_repeat(const Recipe& recipe) const { return !recipe.program.empty(); }
  /// The run's verb, SPEC and program. Throws Error where `changes` has a size, and it takes none.
  virtual Invocation words_of(const Record& record, const Recipe& recipe, const Changes& changes) const;
  /// Points a setting at the run's own copy of the file that it names.
  virtual void use_own_copy(const Record& /*record*/, SettingText& /*setting*/) const {}
  virtual bool reads_input() const { return true; }
  /// What the recorded words do not say, for a comment after them.
  virtual std::string left_out(const Record& /*record*/) const { return ""; }

  /// Makes `invocation` run the same tasks as that run had.
  virtual void choose_same(const Record& /*record*/, Invocation& /*invocation*/) const {}
  /// Whether `choose_failed` can tell which tasks are done where this setting lists them anew.
  virtual bool matches_by_text(const std::string& /*setting*/) const { return false; }
  /// Makes it run what has not succeeded, of a run that has ended. False where that is nothing.
  virtual bool choose_failed(const RunView& view, Invocation& /*invocation*/) const {
    return view.outcome->status != 0;
  }
};

/// The --array that has just those tasks of an array which did not succeed.
SettingText array_of_failed(const RunView& view);

/// That of the run's kind, from the table of kinds.
const Repeating& repeating_of(const Record& record);

}  // namespace launch
