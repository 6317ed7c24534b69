#include "runs/run_files.hpp"

#include <fmt/core.h>

#include "drive/step_files.hpp"
#include "model/own_files.hpp"
#include "nodes/node_report.hpp"
#include "record/reports.hpp"
#include "sys/files.hpp"

namespace launch {

bool is_our_ignore_file(const std::string& path) {
  return sys::try_read(path).value_or("").starts_with(ignore_file_header);
}

Words programs_files(const std::string& run_directory) {
  const std::string list = run_directory + "/" + ignore_file;
  Words paths;
  if (!is_our_ignore_file(list)) paths.push_back(list);
  bool is_ours = false;
  sys::each_line(list, [&](std::string_view line) {
    is_ours = is_ours || line == trim(ignore_file_header);
    if (is_ours && line.starts_with("!/")) paths.push_back(run_directory + std::string(line.substr(1)));
  });
  return paths;
}

RunFiles::RunFiles(const Record& record, bool only_lists)
    : record_(record), only_lists_(only_lists), kept_(programs_files(record.directory)) {}

void RunFiles::remove_directory(const std::string& path) const {
  if (!only_lists_) sys::remove_if_empty(path);
}

void RunFiles::remove_file(const std::string& path) {
  if (contains(kept_, path)) return;
  if (!sys::is_link(path) && sys::is_regular_file(path) && (only_lists_ || sys::remove_file(path)))
    removed_.push_back(path);
}

void RunFiles::remove_named(const std::string& directory, const Words& patterns) {
  for (const auto& name : sys::is_link(directory) ? Words{} : sys::list_directory(directory)) {
    if (matches_any(patterns, name)) remove_file(fmt::format("{}/{}", directory, name));
  }
}

void RunFiles::remove_attempts(const std::string& directory) {
  Words names = {"status", "out.txt", "streams", ".said.*"};
  std::string buffer;
  const std::string usage = fmt::format("{}/{}", directory, usage_file);
  if (sys::is_regular_file(usage) && sys::read_some(sys::open_to_read(usage).get(), buffer).starts_with(usage_format))
    names.emplace_back(usage_file);
  if (record_.is_of_first_release()) append(names, {"hosts", "failed.*"});
  if (directory != record_.directory && contains(record_.files, "hosts")) names.emplace_back("hosts");
  const int steps = size_of(record_.step_values);
  for (int step = 0; steps > 1 && step < steps; ++step) {
    remove_named(fmt::format("{}/{}", directory, step), {"out.txt"});
    remove_directory(fmt::format("{}/{}", directory, step));
  }
  for (const auto& name : sys::list_directory(directory)) {
    if (name.starts_with("reports.")) remove_reports(fmt::format("{}/{}", directory, name));
  }
  remove_named(directory, names);
}

/// A driver that was killed leaves them.
void RunFiles::remove_reports(const std::string& directory) {
  std::string buffer;
  for (const auto& name : sys::is_link(directory) ? Words{} : sys::list_directory(directory)) {
    const std::string path = fmt::format("{}/{}", directory, name);
    if (!sys::is_regular_file(path)) continue;
    const std::string_view head = trim(sys::read_some(sys::open_to_read(path).get(), buffer));
    const std::string_view line = head.substr(0, head.find('\n'));
    if (contains(Words{".abort", moved_hosts_file, relayed_file, stack_request_file}, name) || parse_report(line) ||
        !use_subject(line).empty() || parse_stack(line) || parse_node_report(line) ||
        name.starts_with(node_check_file("")))
      remove_file(path);
  }
  remove_directory(directory);
}

}  // namespace launch
