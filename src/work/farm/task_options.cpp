#include "work/farm/task_options.hpp"

#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/grid.hpp"
#include "work/farm/task_line.hpp"

namespace launch {
namespace {

int parse_task_ranks(const std::string& text) { return parse_count(text, 1, limits::total_ranks); }
int parse_retries(const std::string& text) { return parse_count(text, 0, limits::retries); }
int parse_stop_after(const std::string& text) { return parse_count(text, 1, limits::tasks); }
std::string parse_axis(const std::string& text) { return Axis(text).text(); }

}  // namespace

std::string EarlierWork::text() const { return join({only_failed ? "failed" : "", directory, skipped}, {"\0", 1}); }

EarlierWork EarlierWork::parse(std::string_view text) {
  Words fields = split(text, '\0');
  fields.resize(3);
  return {!fields[0].empty(), std::move(fields[2]), std::move(fields[1])};
}

std::vector<Setting> farm_settings() {
  return {{.topic = "workflow",
           .option = {"tasks", "FILE", "Run a task for each line; - is standard input"},
           .apply = [](JobRequest& /*job*/, const std::string& /*path*/) {},
           .kind = Setting::path,
           .is_common = true,
           .says_what_to_run = true,
           .numbers_tasks = true},
          {.topic = "workflow",
           .option = {"table", "FILE", "A task for each row of a CSV file, with %%COLUMN%%"},
           .apply = [](JobRequest& /*job*/, const std::string& /*path*/) {},
           .kind = Setting::path,
           .says_what_to_run = true,
           .numbers_tasks = true},
          {.topic = "workflow",
           .option = {"grid", "NAME=LIST", "A task for each %%NAME%%: lr=0.1,0.01 or seed=1-4"},
           .apply = only_check<parse_axis>,
           .kind = Setting::list,
           .says_what_to_run = true,
           .numbers_tasks = true},
          {.topic = "workflow",
           .option = {"ranks-per-task", "N", "Give each task N slots, as one MPI or torch world"},
           .fallback = "1",
           .apply = only_check<parse_task_ranks>},
          {.topic = "workflow",
           .option = {"task-time", "TIME", "End a task that runs longer than this"},
           .apply = only_check<parse_seconds>},
          {.topic = "workflow",
           .option = {"retries", "N", "Run a failed task again, up to N times"},
           .fallback = "0",
           .apply = only_check<parse_retries>},
          {.topic = "workflow",
           .option = {"stop-after", "N", "Start no more tasks once N have failed"},
           .apply = only_check<parse_stop_after>}};
}

TaskOptions task_options_of(const Request& request) {
  TaskOptions options{.file = request.value("tasks", request.value("table")),
                      .is_table = request.given.contains("table"),
                      .ranks = parse_task_ranks(request.value("ranks-per-task", "1")),
                      .retries = parse_retries(request.value("retries", "0")),
                      .earlier = EarlierWork::parse(request.invocation.carried)};
  for (const auto& axis : request.list("grid")) options.grid.push_back(parse_axis(axis));
  if (request.given.contains("task-time")) options.seconds = parse_seconds(request.value("task-time"));
  if (request.given.contains("stop-after")) options.stop_after = parse_stop_after(request.value("stop-after"));
  const bool has_lines = !options.file.empty() && !options.is_table;
  options.is_shell = has_lines && options.grid.empty() && !line_command(request.invocation.program).empty();
  return options;
}

}  // namespace launch
