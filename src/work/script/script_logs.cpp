// A batch script's output is in the files that its scheduler writes, and stays there.

#include "work/script/script_logs.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "adapters/scheduler/batch_scripts.hpp"
#include "base/lines.hpp"
#include "drive/log_copies.hpp"
#include "runs/inquiry.hpp"
#include "site/queries.hpp"
#include "snapshot/results_list.hpp"
#include "sys/files.hpp"
#include "sys/shared_files.hpp"
#include "work/script/script_files.hpp"

namespace launch {

namespace {

constexpr const char* script_logs_format = "launch-script-1";

/// One line of script_logs_file.
struct ScriptLog {
  int stream = 1;
  std::string pattern;
  std::string earlier_stamp;       ///< Of the file that had this name at submission; empty for none.
  std::int64_t earlier_bytes = 0;  ///< That the scheduler keeps of it.
};

std::vector<ScriptLog> read_script_logs(const Record& record) {
  const std::string path = fmt::format("{}/{}", record.directory, script_logs_file);
  const std::vector<QuotedLine> lines = read_quoted_lines(sys::try_read(path).value_or(""));
  std::vector<ScriptLog> logs;
  if (lines.empty() || !lines.front().is_just(script_logs_format)) return logs;
  for (const auto& [kind, words] : lines) {
    if (words.size() == 3)
      logs.push_back({kind == "errors" ? 2 : 1, words[0], words[1], decimal(words[2]).value_or(0)});
  }
  return logs;
}

/// Empty where the scheduler no longer knows it.
std::string id_of_task(const Record& record, int task) {
  const Scheduler& scheduler = scheduler_named(record.scheduler);
  if (scheduler.traits.task_id_variable.empty()) return fmt::format("{}_{}", record.job.id, task);
  // One question serves all tasks.
  static std::map<std::string, Environment> ids_by_run;
  const auto [entry, is_new] = ids_by_run.try_emplace(record.key);
  if (is_new) {
    for (const JobPlace& place : ask_for_places(scheduler, job_from_here(record), true)) {
      // Tasks that wait all have the array's id.
      if (!place.hosts.empty()) entry->second.emplace(place.task, place.id);
    }
  }
  return value_of(entry->second, std::to_string(task));
}

/// With unknown_field for what only the node knew. Empty where the file cannot be told from those of other tasks.
std::string name_of_log(const std::string& pattern, const Record& record, std::optional<int> task) {
  const std::string& id = record.job.id;
  LogFields fields = fields_before_start(record.name);
  fields.insert({{'A', id}, {'n', "0"}, {'t', "0"}});
  fields['i'] = scheduler_named(record.scheduler).batch_scripts()->id_in_file_names(id);
  if (record.array.empty() && !task) fields.insert({{'j', id}, {'a', no_task_index}});
  if (task) fields['a'] = std::to_string(*task);

  const std::string letters = log_letters(pattern);
  if (task && letters.find_first_of("jJ") != std::string::npos) {
    const std::string own = id_of_task(record, *task);
    if (own.empty() && !contains(letters, "a")) return "";
    if (!own.empty()) fields['j'] = own;
  }
  // Releases of Slurm differ in whether %J names the step too.
  if (fields.contains('j')) fields['J'] = fields['j'] + unknown_field;
  return log_name(pattern, fields);
}

/// Whether `name` is the `pieces` in order, with any text between them.
bool has_pieces(std::string_view name, const Words& pieces) {
  if (!name.starts_with(pieces.front())) return false;
  for (auto piece = pieces.begin(); piece + 1 != pieces.end(); ++piece) {
    const std::size_t at = name.find(*piece);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + piece->size());
  }
  return name.ends_with(pieces.back());
}

/// The file that was written last, of those that `name` may stand for. Empty for none.
std::string find_log(const std::string& name) {
  const std::size_t unknown = name.find(unknown_field);
  if (unknown == std::string::npos) return sys::exists_now(name) && sys::is_regular_file(name) ? name : "";
  const std::string directory = known_directory(name);
  const std::size_t end = std::min(name.size(), name.find('/', unknown));
  const Words pieces = split(name.substr(directory.size() + 1, end - directory.size() - 1), unknown_field);
  std::string latest;
  for (const std::string& entry : sys::list_directory(directory + "/")) {
    if (!has_pieces(entry, pieces)) continue;
    const std::string found = find_log(fmt::format("{}/{}{}", directory, entry, name.substr(end)));
    if (sys::modified_seconds(found) > sys::modified_seconds(latest)) latest = found;
  }
  return latest;
}

/// Follows one file. The scheduler may start it anew, when it starts the job again, and the script may move it.
class LogFollower {
 public:
  LogFollower(ScriptLog log, std::string name, std::int64_t created)
      : log_(std::move(log)), name_(std::move(name)), created_(created), offset_(log_.earlier_bytes) {}

  /// Opens it anew, since that is when NFS looks for changes. False while it has nothing of this job's.
  bool open() {
    constexpr std::int64_t clock_slack_seconds = 30;
    const std::string path = name_.empty() ? "" : find_log(place_of_result(name_));
    sys::Descriptor file = sys::open_to_read(path);
    const bool is_earlier =
        sys::file_stamp(path) == log_.earlier_stamp || sys::modified_seconds(path) + clock_slack_seconds < created_;
    if (file && (file_ || !is_earlier)) {
      file_ = std::move(file);
      name_ = path;
    }
    return static_cast<bool>(file_);
  }

  bool pump(const RunOutput::Take& take) {
    constexpr std::int64_t most_bytes = 8 << 20;
    constexpr std::size_t remembered_bytes = 256;
    if (!open()) return false;
    if (!has_same_start()) offset_ = 0;
    const std::int64_t before = offset_;
    sys::seek(file_.get(), offset_);
    while (offset_ < before + most_bytes) {
      const std::string_view bytes = sys::read_some(file_.get(), buffer_);
      if (bytes.empty()) break;
      take(log_.stream, bytes);
      offset_ += size_of(bytes);
      last_read_ = bytes.substr(bytes.size() - std::min(bytes.size(), remembered_bytes));
    }
    return offset_ > before;
  }

  void keep_last(int lines) {
    if (open()) offset_ = start_of_last_lines(file_.get(), lines, has_same_start() ? offset_ : 0);
  }

 private:
  /// Whether what we have read is still there.
  bool has_same_start() {
    const bool is_same = sys::file_size(file_.get()) >= offset_ &&
                         sys::read_at(file_.get(), offset_ - size_of(last_read_), last_read_.size(), buffer_) &&
                         buffer_ == last_read_;
    if (!is_same) last_read_.clear();
    return is_same;
  }

  ScriptLog log_;
  std::string name_;
  std::int64_t created_;
  std::int64_t offset_;
  sys::Descriptor file_;
  std::string last_read_, buffer_;
};

class ScriptOutput : public RunOutput {
 public:
  void add(LogFollower file) { files_.push_back(std::move(file)); }

  bool pump(const Take& take) override {
    bool had_output = false;
    for (LogFollower& file : files_) had_output = file.pump(take) || had_output;
    return had_output;
  }

  void keep_last(int lines) override {
    for (LogFollower& file : files_) file.keep_last(lines);
  }

  bool exists() override {
    return std::any_of(files_.begin(), files_.end(), [](LogFollower& file) { return file.open(); });
  }

 private:
  std::vector<LogFollower> files_;
};

}  // namespace

std::string script_logs_text(const NamedLogs& logs, const std::string& job_name) {
  std::string text = LineWriter().word(script_logs_format).line();
  const auto add = [&](const char* kind, const std::string& pattern) {
    if (pattern.empty()) return;
    const std::string name = log_name(pattern, fields_before_start(job_name));
    const bool is_there = name.find(unknown_field) == std::string::npos && sys::is_regular_file(name);
    const std::int64_t kept = is_there && logs.appends ? sys::size_of_file(name) : 0;
    text +=
        LineWriter().word(kind).quoted({pattern, is_there ? sys::file_stamp(name) : "", std::to_string(kept)}).line();
  };
  add("output", logs.output);
  if (logs.errors != logs.output) add("errors", logs.errors);
  return text;
}

std::unique_ptr<RunOutput> script_output(const Record& record, std::optional<int> task) {
  auto output = std::make_unique<ScriptOutput>();
  if (!task && !record.array.empty()) return output;
  for (const ScriptLog& log : read_script_logs(record)) {
    output->add({log, name_of_log(log.pattern, record, task), record.created});
  }
  return output;
}

std::string script_output_path(const Record& record) {
  const std::vector<ScriptLog> logs = read_script_logs(record);
  if (logs.empty() || logs.front().stream != 1) return "";
  const std::string name = place_of_result(name_of_log(logs.front().pattern, record, std::nullopt));
  const std::string found = record.array.empty() ? find_log(name) : "";
  return found.empty() ? replace_all(name, std::string(1, unknown_field), "*") : found;
}

}  // namespace launch
