// A farm as a kind of work: --tasks, --table and --grid.

#include <fmt/core.h>

#include <algorithm>
#include "base/command_words.hpp"
#include "compose/token_check.hpp"
#include "model/code_text.hpp"
#include "work/farm/farm_history.hpp"
#include "work/farm/farm_job.hpp"
#include "work/farm/remaining.hpp"
#include "work/farm/task_line.hpp"
#include "work/farm/task_reports.hpp"
#include "work/farm/task_rounds.hpp"
#include "work/farm/worker.hpp"
#include "work/kind.hpp"

namespace launch {
namespace {

class FarmWork : public Work {
 public:
  explicit FarmWork(const Request& request) : Work(request), options_(task_options_of(request)) {}

  RunResult run(const RunObserver& observer) const override {
    JobRequest workers = job();
    if (workers.program.empty()) {
      throw Error("no program follows SPEC " + request().invocation.spec,
                  options_.is_table ? "--table needs one, as in: launch 1:4 --table samples.csv ./app %%sample%%"
                                    : "--grid needs one, as in: launch 1:4 --grid seed=1-8 ./app %%seed%%");
    }
    FarmTasks tasks{options_, options_.is_table ? read_table(workers) : read_task_file(workers)};
    for (const std::string& column : tasks.file.sheet.columns) {
      if (!column.empty()) workers.traits.tokens.push_back(column);
    }
    EarlierWork& earlier = tasks.options.earlier;
    if (!earlier.directory.empty()) {
      earlier.skipped = tasks_done_before(earlier.directory, tasks, text_with_tokens(workers));
      const int remaining = count_remaining(tasks);
      observer.note(remaining == 0 ? "nothing to run: each of those tasks has succeeded before"
                                   : count_of(remaining, "task") + " of that file had not succeeded before");
      if (remaining == 0) return {};
    }
    const auto compose = [&](const Target& target, const Layout& layout, const Booking& booking) {
      return compose_farm(target, layout, booking, tasks);
    };
    if (earlier.only_failed) return run_on_fewest_nodes(request(), workers, tasks, observer, compose);
    return run_job(request(), workers, observer, compose);
  }

 protected:
  void shape(JobRequest& job) const override {
    JobTraits& traits = job.traits;
    job.output.logs.appends = options_.earlier.only_failed || !options_.earlier.skipped.empty();
    traits.starts_worlds = options_.ranks > 1;
    const bool is_input_the_list = contains(Words{"-", "/dev/stdin", "/dev/fd/0"}, options_.file);
    traits.input = is_input_the_list ? InputUse::ignored : InputUse::refused;
    for (const auto& axis : options_.grid) traits.tokens.push_back(Axis(axis).name());
    if (!options_.file.empty() && !options_.is_table) traits.tokens.emplace_back("VALUE");
    if (!options_.is_shell) return;
    job.program = line_command(request().invocation.program);
    traits.has_own_tokens = true;
    traits.name_source = options_.file == "-" ? "tasks" : options_.file;
  }

 private:
  TaskFile read_table(const JobRequest& job) const {
    Words others = {"RANK", "LEGATE_GLOBAL_RANK"};
    append(others, job.traits.tokens);
    return from_origin(job.origin_of("table"),
                       [&] { return look_at_table(options_.file, text_with_tokens(job), others); });
  }

  TaskFile read_task_file(const JobRequest& job) const {
    // A list from a pipe may be slow to come, and cannot be had again. So a bad token is refused first.
    with_checked_tokens(job);
    if (options_.file.empty()) return {};
    TaskFile file = from_origin(job.origin_of("tasks"), [&] { return look_at_task_file(options_.file); });
    Words command = job.around.wrapper;
    append(command, job.program);
    const bool has_code = !find_shell_texts(command).empty() || !find_code_texts(command).empty();
    if (has_code && !options_.is_shell) file.samples = find_sample_lines(file.path);
    return file;
  }

  TaskOptions options_;
};

class FarmDriving : public Driving {
 public:
  std::unique_ptr<StepSource> steps(const StepContext& context) const override { return farm_steps(context); }
};

class FarmRepeating : public Repeating {
 public:
  bool can_repeat(const Recipe& /*recipe*/) const override { return true; }
  bool reads_input() const override { return false; }

  void use_own_copy(const Record& record, SettingText& setting) const override {
    if (setting.name == "tasks" || setting.name == "table") setting.values = {path_of(record, farm_file::lines)};
  }

  std::string left_out(const Record& record) const override {
    return sys::exists(path_of(record, farm_file::skipped)) ? "without the tasks that had succeeded before" : "";
  }

  void choose_same(const Record& record, Invocation& invocation) const override {
    invocation.carried = EarlierWork{.skipped = sys::try_read(path_of(record, farm_file::skipped)).value_or("")}.text();
  }

  bool matches_by_text(const std::string& setting) const override { return setting == "tasks" || setting == "table"; }

  bool choose_failed(const RunView& view, Invocation& invocation) const override {
    const auto names_list = [this](const SettingText& flag) { return matches_by_text(flag.name); };
    if (std::any_of(invocation.flags.begin(), invocation.flags.end(), names_list)) {
      invocation.carried = EarlierWork{.only_failed = true, .directory = view.record.directory}.text();
      return true;
    }
    const std::optional<std::string> done = tasks_to_skip(view.record);
    invocation.carried = EarlierWork{.only_failed = true, .skipped = done.value_or("")}.text();
    return done.has_value();
  }

 private:
  static std::string path_of(const Record& record, const char* name) { return record.directory + "/" + name; }
};

std::string farm_asked_by(const Request& request) { return origin_of_first(request, {"tasks", "table", "grid"}); }

std::optional<int> worker_verb(const Words& words) {
  if (words.empty()) return std::nullopt;
  return run_worker(words);
}

}  // namespace

const Kind& farm_kind() {
  static const FarmDriving driving;
  static const FarmRepeating repeating;
  static const Kind kind{.name = "farm",
                         .asked_by = farm_asked_by,
                         .build = build_work<FarmWork>,
                         .settings = farm_settings,
                         .driving = &driving,
                         .history = &farm_history(),
                         .repeating = &repeating,
                         .own_verb = worker_word,
                         .run_own_verb = worker_verb};
  return kind;
}

}  // namespace launch
