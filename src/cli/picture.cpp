#include "cli/picture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/table.hpp"

namespace launch {
namespace {

constexpr std::string_view marks = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr int label_width = 10;

/// The cores of one NUMA domain in one package, and the devices beside them.
struct Row {
  int domain = 0;
  std::string cores;
  Words devices;
};

class Drawing {
 public:
  Drawing(const Node& node, const Plan& plan, int width) : plan_(plan), room_(width - 4 - label_width) {
    for (int rank = 0; rank < size_of(plan.ranks); ++rank) {
      for (const int cpu : plan.ranks[rank].cpus) users_of_cpu_[cpu].insert(rank);
      for (const auto& gpu : plan.ranks[rank].gpus) users_of_device_["GPU " + gpu.id].insert(rank);
      for (const auto& nic : plan.ranks[rank].nics) users_of_device_[nic].insert(rank);
    }
    add_cores(node);
    for (const auto& gpu : node.gpus) add_device("GPU " + gpu.id, gpu.near, node);
    for (const auto& nic : node.nics) add_device(nic.name, nic.near, node);
  }

  std::string text() const {
    std::vector<std::pair<std::string, Words>> boxes;
    int widest_cores = 0;
    for (const auto& [package, rows] : packages_) {
      for (const auto& row : rows) widest_cores = std::max(widest_cores, size_of(row.cores));
    }
    for (const auto& [package, rows] : packages_) {
      boxes.emplace_back(fmt::format("- package {} ", package), Words{});
      for (const auto& row : rows)
        add_lines(row.domain >= 0 ? fmt::format("NUMA {}", row.domain) : "no memory", row, widest_cores,
                  boxes.back().second);
    }
    if (!elsewhere_.empty()) add_lines("anywhere", {.devices = elsewhere_}, 0, boxes.emplace_back("", Words{}).second);

    std::size_t inner = 24;
    for (const auto& [title, lines] : boxes) {
      for (const auto& line : lines) inner = std::max(inner, line.size());
    }
    std::string text;
    for (const auto& [title, lines] : boxes) {
      text += fmt::format("+{:-<{}}+\n", title, inner + 2);
      for (const auto& line : lines) text += fmt::format("| {:<{}} |\n", line, inner);
    }
    text += fmt::format("+{:-<{}}+\n", "", inner + 2);
    return text + join(wrap_text(legend(), room_ + label_width + 4), "\n") + "\n";
  }

 private:
  void add_cores(const Node& node) {
    std::vector<Core> cores = node.cores;
    std::map<int, int> cache_cores;
    for (const auto& core : cores) ++cache_cores[core.cache];
    const auto place = [](const Core& core) {
      return std::tuple{core.package, core.domain, core.cache, core.kind, core.cpus.front()};
    };
    std::sort(cores.begin(), cores.end(), [&](const Core& a, const Core& b) { return place(a) < place(b); });
    const Core* previous = nullptr;
    for (const auto& core : cores) {
      auto& rows = packages_[core.package];
      if (rows.empty() || rows.back().domain != core.domain) {
        rows.push_back({core.domain});
      } else if (core.kind != previous->kind) {
        rows.back().cores += " / ";
        is_hybrid_ = true;
      } else if (core.cache != previous->cache && cache_cores[core.cache] > 2) {  // Pairs would be more gap than core.
        rows.back().cores += ' ';
        has_groups_ = true;
      }
      const IdSet& users = users_of_cpu_[core.cpus.front()];
      rows.back().cores += users.empty() ? '.' : users.size() > 1 ? '*' : marks[users.front() % marks.size()];
      has_idle_ = has_idle_ || users.empty();
      previous = &core;
    }
  }

  void add_device(const std::string& name, const IdSet& near, const Node& node) {
    const IdSet& users = users_of_device_[name];
    const std::string entry =
        fmt::format("{} ({})", name.size() > 20 ? name.substr(0, 17) + "..." : name,
                    users.empty() ? "idle" : (users.size() == 1 ? "rank " : "ranks ") + compact_text(users));
    const auto is_near = [&](const Core& core) { return core.cpus.intersects(near); };
    const auto first = std::find_if(node.cores.begin(), node.cores.end(), is_near);
    const auto is_apart = [&](const Core& core) { return is_near(core) && core.package != first->package; };
    if (first == node.cores.end() || std::any_of(first, node.cores.end(), is_apart)) return elsewhere_.push_back(entry);
    for (auto& row : packages_[first->package]) {
      if (row.domain == first->domain) row.devices.push_back(entry);
    }
  }

  /// Devices stand beside the cores where there is room, and below them otherwise.
  void add_lines(const std::string& label, const Row& row, int widest_cores, Words& lines) const {
    const int indent = widest_cores > 0 && widest_cores + 3 + 26 <= room_ ? widest_cores + 3 : 0;
    Words content = row.cores.empty() ? Words{} : wrap_text(row.cores, room_);
    for (const auto& device : row.devices) {
      const bool is_first = &device == row.devices.data();
      if (is_first && indent > 0) {
        content.back().resize(indent, ' ');
      } else if (is_first || size_of(content.back()) + 2 + size_of(device) > room_) {
        content.emplace_back(indent, ' ');
      } else {
        content.back() += "  ";
      }
      const Words parts = wrap_text(device, room_ - indent);
      for (const auto& part : parts)
        (&part == parts.data() ? content.back() : content.emplace_back(indent, ' ')) += part;
    }
    for (const auto& line : content)
      lines.push_back(fmt::format("{:<{}}{}", &line == content.data() ? label : "", label_width, line));
  }

  std::string legend() const {
    std::string text = "Each core shows its rank";
    if (plan_.ranks.size() > 10)
      text += plan_.ranks.size() > marks.size() ? " (a is 10, A is 36; 62 is 0 again)"
              : plan_.ranks.size() > 36         ? " (a is 10, A is 36)"
                                                : " (a is 10)";
    if (has_idle_) text += "; '.' is idle";
    if (plan_.shares_cores) text += "; '*' is shared";
    if (has_groups_) text += "; a gap divides L3 groups";
    if (is_hybrid_) text += "; slower cores follow '/'";
    return text + ".";
  }

  const Plan& plan_;
  int room_;
  std::map<int, IdSet> users_of_cpu_;
  std::map<std::string, IdSet> users_of_device_;
  std::map<int, std::vector<Row>> packages_;
  Words elsewhere_;
  bool has_idle_ = false;
  bool has_groups_ = false;
  bool is_hybrid_ = false;
};

}  // namespace

std::string draw_node(const Node& node, const Plan& plan, int width) { return Drawing(node, plan, width).text(); }

}  // namespace launch
