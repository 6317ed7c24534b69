#include "nodes/node_report.hpp"
#include "base/limits.hpp"
#include "base/lines.hpp"

namespace launch {

namespace {

constexpr std::string_view node_report_kind = "node";

template <typename Self, typename Field>
void each_figure(Self& hardware, Field field) {
  field(hardware.online_cpus);
  field(hardware.granted_cpus);
  field(hardware.memory_mib);
  field(hardware.gpus);
  field(hardware.named_gpus);
  field(hardware.local_ranks);
  field(hardware.part);
}

}  // namespace

std::string node_report_line(const NodeReport& report) {
  // A longer line could be torn on its way through a starter.
  constexpr std::size_t longest_fault = 600;
  LineWriter fields;
  fields.word(node_report_kind).number(report.rank).name(report.host).number(report.state);
  each_figure(report.hardware, [&](std::int64_t figure) { fields.number(figure); });
  if (!report.fault.empty()) fields.rest(std::string_view(report.fault).substr(0, longest_fault));
  return fields.closed_line();
}

std::optional<NodeReport> parse_node_report(std::string_view line) {
  std::optional<LineReader> fields = LineReader::closed(line);
  if (!fields || fields->word() != node_report_kind) return std::nullopt;
  const auto rank = fields->number_up_to(limits::total_ranks);
  NodeReport report{.rank = rank.value_or(0), .host = fields->text()};
  const auto state = fields->number_up_to(NodeReport::unfit);
  bool is_valid = rank.has_value();
  each_figure(report.hardware, [&](std::int64_t& figure) {
    figure = fields->number().value_or(-1);
    is_valid = is_valid && figure >= 0;
  });
  if (!state || !is_valid) return std::nullopt;
  report.state = static_cast<NodeReport::State>(*state);
  report.fault = fields->rest();
  return report;
}

std::string node_check_file(std::string_view host) { return ".check." + replace_all(host, "/", "_"); }

}  // namespace launch
