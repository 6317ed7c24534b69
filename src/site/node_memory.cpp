#include "site/node_memory.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "adapters/scheduler/scheduler.hpp"
#include "base/error.hpp"
#include "site/site.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

namespace {

constexpr std::string_view node_format = "launch-node-1";

/// A name as one part of a path.
std::string file_name_of(const std::string& name) {
  const std::string safe = replace_all(escape_spaces(name), "/", "%2F");
  return safe.starts_with('.') ? "%2E" + safe.substr(1) : safe;
}

struct Entry {
  RememberedNode remembered;
  /// The file then stays for a day, so that a run which is looked at later does not bring the node back.
  bool is_forgotten = false;
};

std::string entry_text(const RememberedNode& entry, bool is_forgotten) {
  LineWriter fields;
  fields.word(node_format).word(is_forgotten ? "forgotten" : "blamed").name(entry.cluster);
  return add_fields(fields, entry.node).rest(entry.run).line();
}

std::optional<Entry> parse_entry(std::string_view text) {
  const auto line = take_whole_line(text);
  LineReader fields(line.value_or(""));
  if (fields.word() != node_format) return std::nullopt;
  const bool is_forgotten = fields.word() == "forgotten";
  const std::string cluster = fields.text();
  const auto node = read_bad_node(fields);
  if (!node) return std::nullopt;
  return Entry{{cluster, *node, fields.rest()}, is_forgotten};
}

/// A clock that was far ahead must not keep a node out for longer.
bool is_current(const BadNode& node) { return std::abs(sys::now_seconds() - node.time) < blame_seconds; }

void write_entry(const std::string& path, const std::string& text) {
  sys::make_directories(sys::parent_of(path));
  sys::write_atomically(path, text, 0600);
}

}  // namespace

NodeMemory::NodeMemory(const Environment& environment) {
  if (const std::string state = state_directory(environment); !state.empty()) directory_ = state + "/launch-nodes";
}

bool NodeMemory::may_have_any() const { return !directory_.empty() && sys::exists(directory_); }

std::string NodeMemory::path_of(const RememberedNode& entry) const {
  return fmt::format("{}/{}/{}", directory_, file_name_of(entry.cluster), file_name_of(entry.node.host));
}

std::vector<RememberedNode> NodeMemory::all(Words& warnings) const {
  std::vector<RememberedNode> nodes;
  for (const auto& cluster : directory_.empty() ? Words{} : sys::list_directory(directory_)) {
    for (const auto& name : sys::list_directory(fmt::format("{}/{}", directory_, cluster))) {
      if (name.starts_with('.')) continue;  // It is being written.
      const std::string path = fmt::format("{}/{}/{}", directory_, cluster, name);
      const auto entry = parse_entry(sys::try_read(path).value_or(""));
      if (!entry) {
        warnings.push_back(fmt::format("{} is damaged, or a later launch wrote it; it is ignored", path));
      } else if (!is_current(entry->remembered.node)) {
        sys::remove_file(path);
      } else if (!entry->is_forgotten) {
        nodes.push_back(entry->remembered);
      }
    }
  }
  const auto is_earlier = [](const RememberedNode& a, const RememberedNode& b) { return a.node.time < b.node.time; };
  std::stable_sort(nodes.begin(), nodes.end(), is_earlier);
  return nodes;
}

Words NodeMemory::hosts_of(const std::string& cluster) const {
  Words hosts;
  Words unused;
  for (const RememberedNode& entry : all(unused)) {
    if (entry.cluster == cluster) hosts.insert(hosts.begin(), entry.node.host);
  }
  return hosts;
}

void NodeMemory::remember(const RememberedNode& entry) const {
  if (directory_.empty() || !entry.node.is_blamed || !is_current(entry.node)) return;
  const auto known = parse_entry(sys::try_read(path_of(entry)).value_or(""));
  if (known && known->remembered.node.time > entry.node.time) return;
  if (known && known->is_forgotten && known->remembered.node.time == entry.node.time) return;
  try {
    write_entry(path_of(entry), entry_text(entry, false));
  } catch (const Error&) {
    return;  // Compute nodes may have no home. Whoever stores the run's outcome tries again.
  }
}

void NodeMemory::forget(const RememberedNode& entry) const { write_entry(path_of(entry), entry_text(entry, true)); }

std::string memory_name(const std::string& scheduler, const std::string& named) {
  if (scheduler.empty()) return "hosts";
  const std::string name = named.empty() ? cluster_name(scheduler_named(scheduler), true) : named;
  return name.empty() ? scheduler : lower_case(name);
}

}  // namespace launch
