#include "model/job_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/units.hpp"
#include "model/job_request.hpp"

namespace launch {
namespace {

// The fields of each kind of line, as NAME=VALUE. These lists serve both writing and reading.
template <typename Self, typename Field>
void job_fields(Self& job, Field field) {
  field("mode", job.mode);
  field("scheduler", job.scheduler);
  field("directory", job.working_directory);
  field("mpi", job.mpi);
  field("array", job.array);
  field("work", job.work);
  field("rereads-code", job.rereads_code);
  field("label-tasks", job.labels_tasks);
  field("groups", job.seating.groups);
  field("node-groups", job.seating.node_groups);
  field("group-nodes", job.seating.nodes);
  field("group-slots", job.seating.slots);
  field("awaits", job.awaited.has_any);
  field("task-list", job.task_list);
  field("restores-environment", job.restores_environment);
  field("shell", job.shell);
  field("seconds", job.seconds);
  field("lead", job.retry.checkpoint.lead_seconds);
  field("idle-limit", job.idle_seconds);
  field("attempts", job.retry.attempts);
  field("until", job.retry.until);
  field("keep-going", job.keep_going);
  field("output", job.logs.output);
  field("error", job.logs.errors);
  field("appends", job.logs.appends);
  field("name", job.name);
  field("label", job.label);
  field("terminal", job.terminal);
  field("file-wait", job.file_wait_seconds);
  field("broadcast", job.broadcast);
  field("node-binary", job.node_binary);
  field("nodes", job.nodes.nodes);
  field("node-ranks", job.nodes.ranks_per_node);
  field("cyclic", job.nodes.cyclic);
  field("spares", job.nodes.spares);
  field("outlives-nodes", job.nodes.outlives_nodes);
  field("like-nodes", job.nodes.are_alike);
  field("node-check", job.nodes.has_own_check);
  field("check-seconds", job.nodes.check_seconds);
}

template <typename Self, typename Field>
void layout_fields(Self& layout, Field field) {
  field("ranks", layout.ranks);
  field("here", layout.here);
  field("has-ranks", layout.has_ranks);
  field("size-may-differ", layout.size_may_differ);
}

template <typename Self, typename Field>
void start_fields(Self& start, Field field) {
  field("starter", start.starter);
  field("mpi", start.mpi);
  field("hostfile", start.hostfile);
  field("ranks-per-node", start.ranks_per_node);
  field("blocks", start.blocks);
  field("forwards-environment", start.forwards_environment);
}

template <typename Self, typename Field>
void step_fields(Self& step, Field field) {
  field("layout", step.layout);
  field("value", step.value);
}

template <typename Self, typename Field>
void program_fields(Self& program, Field field) {
  field("ranks", program.ranks);
}

template <typename Self, typename Field>
void each_field(Self& self, Field field) {
  using Type = std::remove_const_t<Self>;
  if constexpr (std::is_same_v<Type, Job>) job_fields(self, field);
  if constexpr (std::is_same_v<Type, StepLayout>) layout_fields(self, field);
  if constexpr (std::is_same_v<Type, StartCommand>) start_fields(self, field);
  if constexpr (std::is_same_v<Type, Step>) step_fields(self, field);
  if constexpr (std::is_same_v<Type, Program>) program_fields(self, field);
}

template <typename Value>
std::string field_text(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return name_of(value);
  } else {
    return fmt::format("{}", value);
  }
}

template <typename Value>
void read_field(Value& value, const std::string& text) {
  if constexpr (std::is_enum_v<Value>) {
    value = static_cast<Value>(parse_choice(text, names_of(value)));
  } else if constexpr (std::is_same_v<Value, bool>) {
    value = parse_switch(text);
  } else if constexpr (std::is_same_v<Value, int>) {
    value = parse_count(text, 0, INT_MAX);
  } else {
    value = text;
  }
}

template <typename Value>
std::string field_text(const std::optional<Value>& value) {
  return value ? field_text(*value) : "";
}

template <typename Value>
void read_field(std::optional<Value>& value, const std::string& text) {
  read_field(value.emplace(), text);
}

/// With its blanks as ${task} and the like.
std::string file_word(std::string_view word) {
  const auto at = word.find('\0');
  if (at == std::string_view::npos) return shell_word(word);
  const auto end = word.find('}', at) + 1;
  return fmt::format("{}${}{}", at > 0 ? shell_word(word.substr(0, at)) : "", word.substr(at + 1, end - at - 1),
                     end < word.size() ? file_word(word.substr(end)) : "");
}

std::string file_words(const Words& words) {
  std::string text;
  for (const auto& word : words) text += " " + file_word(word);
  return text;
}

/// Those that differ from their defaults.
template <typename Self>
std::string fields_text(const Self& self) {
  Words defaults;
  const Self unset;
  each_field(unset, [&](const char* /*name*/, const auto& value) { defaults.push_back(field_text(value)); });
  std::string text;
  auto by_default = defaults.begin();
  each_field(self, [&](const char* name, const auto& value) {
    if (field_text(value) != *by_default++) text += fmt::format(" {}={}", name, file_word(field_text(value)));
  });
  return text;
}

/// Reads the fields of a line into `self`, and returns the words after its "--".
template <typename Self>
Words read_fields(Self& self, const Words& line) {
  const auto dashes = std::find(line.begin(), line.end(), "--");
  for (auto word = line.begin() + 1; word < dashes; ++word) {
    const auto parts = split_once(*word, '=');
    bool is_known = false;
    each_field(self, [&](const char* name, auto& value) {
      if (parts.first != name) return;
      read_field(value, parts.second);
      is_known = true;
    });
    if (!is_known) throw Error("unknown field " + in_quotes(parts.first), "");
  }
  return {dashes == line.end() ? dashes : dashes + 1, line.end()};
}

template <typename Map>
std::string assignments_line(const char* keyword, const Map& values) {
  Words words;
  for (const auto& [name, value] : values) words.push_back(name + "=" + field_text(value));
  return words.empty() ? "" : keyword + file_words(words) + "\n";
}

template <typename Map>
void read_assignments(Map& values, const Words& line) {
  for (auto word = line.begin() + 1; word != line.end(); ++word) {
    const auto [name, text] = split_once(*word, '=');
    read_field(values[name], text);
  }
}

std::string layout_text(const StepLayout& layout) {
  // The table gets a line of its own.
  const auto table = std::find(layout.flags.begin(), layout.flags.end(), "--cpus");
  std::string text = fmt::format("layout{} --{}{}{}\n", fields_text(layout), file_words({layout.flags.begin(), table}),
                                 table == layout.flags.end() ? "" : " \\\n ", file_words({table, layout.flags.end()}));
  for (const auto& start : layout.starts) {
    text += fmt::format("start{}{}{}\n", fields_text(start), start.words.empty() ? "" : " -- \\\n ",
                        file_words(start.words));
    if (!start.repeated.empty()) text += "each --" + file_words(start.repeated) + "\n";
    if (!start.wrapper.empty()) text += "wrapper --" + file_words(start.wrapper) + "\n";
  }
  return text;
}

std::string step_text(const Step& step) {
  std::string text = "step" + fields_text(step);
  if (step.programs.size() == 1 && step.programs[0].ranks == 0) {
    text += " --" + file_words(step.programs[0].argv);
  } else {
    for (const auto& program : step.programs)
      text += fmt::format("\nprogram{} --{}", fields_text(program), file_words(program.argv));
  }
  return text + "\n" + assignments_line("with", step.env);
}

template <typename Item>
Item& last_of(std::vector<Item>& items) {
  if (items.empty()) throw Error("a line comes before the one that it belongs to", "");
  return items.back();
}

void read_line(Job& job, const Words& line) {
  const std::string& keyword = line.front();
  if (keyword == "needs") {
    job.needs.assign(line.begin() + 1, line.end());
  } else if (keyword == "awaited-snapshots") {
    job.awaited.snapshots.assign(line.begin() + 1, line.end());
  } else if (keyword == "exclude") {
    job.nodes.excluded.assign(line.begin() + 1, line.end());
  } else if (keyword == "hosts") {
    job.nodes.named.assign(line.begin() + 1, line.end());
  } else if (keyword == "unset") {
    job.variables.unset.insert(job.variables.unset.end(), line.begin() + 1, line.end());
  } else if (keyword == "default" || keyword == "export") {
    read_assignments(keyword == "default" ? job.variables.defaults : job.variables.exports, line);
  } else if (keyword == "look-up") {
    read_assignments(job.variables.looked_up, line);
  } else if (keyword == "layout") {
    StepLayout& layout = job.layouts.emplace_back();
    layout.flags = read_fields(layout, line);
  } else if (keyword == "start") {
    StartCommand& start = last_of(job.layouts).starts.emplace_back();
    start.words = read_fields(start, line);
  } else if (keyword == "wrapper") {
    StartCommand& start = last_of(last_of(job.layouts).starts);
    start.wrapper = read_fields(start, line);
  } else if (keyword == "each") {
    StartCommand& start = last_of(last_of(job.layouts).starts);
    start.repeated = read_fields(start, line);
  } else if (keyword == "step") {
    Step& step = job.steps.emplace_back();
    if (Words argv = read_fields(step, line); !argv.empty()) step.programs.push_back({0, std::move(argv)});
  } else if (keyword == "program") {
    Program& program = last_of(job.steps).programs.emplace_back();
    program.argv = read_fields(program, line);
  } else if (keyword == "with") {
    read_assignments(last_of(job.steps).env, line);
  } else {
    throw Error("unknown line " + in_quotes(keyword), "");
  }
}

}  // namespace

std::string job_file_text(const Job& job) {
  const JobVariables& variables = job.variables;
  std::string text = fmt::format("{} steps={}{}\n", job_file_format, job.steps.size(), fields_text(job));
  if (!job.needs.empty()) text += "needs" + file_words(job.needs) + "\n";
  if (!job.awaited.snapshots.empty()) text += "awaited-snapshots" + file_words(job.awaited.snapshots) + "\n";
  if (!job.nodes.excluded.empty()) text += "exclude" + file_words(job.nodes.excluded) + "\n";
  if (!job.nodes.named.empty()) text += "hosts" + file_words(job.nodes.named) + "\n";
  if (!variables.unset.empty()) text += "unset" + file_words(variables.unset) + "\n";
  text += assignments_line("default", variables.defaults) + assignments_line("export", variables.exports) +
          assignments_line("look-up", variables.looked_up);
  for (const auto& layout : job.layouts) text += layout_text(layout);
  for (const auto& step : job.steps) text += step_text(step);
  return text;
}

Job parse_job_file(std::string_view text, const std::string& run_directory) {
  try {
    std::vector<Words> lines = split_shell_lines(text);
    std::erase(lines, Words{});
    if (lines.empty() || lines[0].size() < 2 || lines[0][0] != job_file_format)
      throw Error(fmt::format("it does not start with {}", job_file_format), "");
    Job job{.run_directory = run_directory};
    const Words head(lines[0].begin() + 1, lines[0].end());
    read_fields(job, head);
    for (auto line = lines.begin() + 1; line != lines.end(); ++line) read_line(job, *line);
    // A job that has lost some of its steps must not succeed with the rest.
    if (head[0] != fmt::format("steps={}", job.steps.size()) || job.steps.empty() || !text.ends_with('\n'))
      throw Error("it is cut short", "");
    if (job.seating.node_groups == 0) throw Error("its groups have no nodes", "");
    for (const auto& step : job.steps) {
      if (step.layout >= size_of(job.layouts) || job.layouts[step.layout].starts.empty() || step.programs.empty() ||
          step.programs.back().argv.empty())
        throw Error("a step is incomplete", "");
    }
    return job;
  } catch (const Error& error) {
    throw Error(fmt::format("{}/{} cannot be read: {}", run_directory, job_file_name, error.what()),
                "start the job again; with --node-binary, name a launch of the same release as the one that submits",
                exit_status::failed);
  }
}

}  // namespace launch
