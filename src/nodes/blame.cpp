#include "nodes/blame.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <map>
#include "base/text.hpp"
#include "base/units.hpp"

namespace launch {

namespace {

/// So many tasks are tried elsewhere at first. If they fail there too, the rest are not run twice.
constexpr int sample_tasks = 2;
constexpr int fewest_confirmed = 3;
/// Enough where the node has failed a test too, and no other try of the run has failed.
constexpr int confirmed_in_clean_run = 5;
/// Of a run in which tasks fail at random showing as much evidence.
constexpr double most_chance = 1e-5;

Ruling blamed(std::string reason) { return {.action = Ruling::blame, .reason = std::move(reason)}; }

bool is_most(int count, const BlameFacts& facts) { return 2 * count > facts.nodes; }

template <typename Predicate>
int count_nodes(const BlameFacts& facts, Predicate counts) {
  return static_cast<int>(std::count_if(facts.evidence.begin(), facts.evidence.end(), counts));
}

bool has_started(const NodeEvidence& node) { return node.report && node.report->state == NodeReport::started; }

// Rule 2: hardware.

/// A node that was found unfit has none, nor has one that only answered a roll call.
bool has_figures(const NodeEvidence& node) { return node.report && node.report->hardware.online_cpus > 0; }

/// Of each figure, the most that at least half of `nodes` have.
Hardware usual_hardware(const std::vector<const Hardware*>& nodes) {
  Hardware usual;
  for (const auto figure : {&Hardware::online_cpus, &Hardware::granted_cpus, &Hardware::memory_mib, &Hardware::gpus}) {
    std::vector<std::int64_t> figures;
    figures.reserve(nodes.size());
    for (const Hardware* node : nodes) figures.push_back(node->*figure);
    std::sort(figures.begin(), figures.end());
    usual.*figure = figures[figures.size() / 2];
  }
  return usual;
}

/// Empty where it has as much.
std::string shortfall(const Hardware& own, const Hardware& usual, const Hardware& promised) {
  const auto has = [](const std::string& amount, const std::string& peers) {
    return fmt::format("has {}, where its peers have {}", amount, peers);
  };
  if (own.gpus < usual.gpus) return has(count_of(own.gpus, "GPU"), std::to_string(usual.gpus));
  if (own.online_cpus < std::min(usual.online_cpus, promised.online_cpus))
    return has(count_of(own.online_cpus, "CPU") + " online", std::to_string(usual.online_cpus));
  if (own.granted_cpus < std::min(usual.granted_cpus, promised.granted_cpus))
    return has(count_of(own.granted_cpus, "CPU") + " for the job", std::to_string(usual.granted_cpus));
  // Firmware and kernels keep different amounts. A module that has failed is a sixteenth or more.
  if (own.memory_mib < std::min(usual.memory_mib - usual.memory_mib / 20, promised.memory_mib))
    return has(memory_text(own.memory_mib) + " of memory", memory_text(usual.memory_mib));
  return "";
}

/// By kind. It is empty until every node has reported.
std::map<std::string, Hardware> usual_hardware_by_kind(const BlameFacts& facts) {
  const auto is_accounted_for = [](const NodeEvidence& node) {
    return node.is_set_aside || (node.report && node.report->state != NodeReport::waiting);
  };
  if (count_nodes(facts, is_accounted_for) < facts.nodes) return {};
  std::map<std::string, std::vector<const Hardware*>> members;
  for (const NodeEvidence& node : facts.evidence) {
    if (!node.is_set_aside && has_figures(node)) members[node.kind].push_back(&node.report->hardware);
  }
  std::map<std::string, Hardware> usual;
  for (const auto& [kind, nodes] : members) usual[kind] = usual_hardware(nodes);
  return usual;
}

// Rule 3.

bool is_beyond_chance(const TaskEvidence& tasks, const BlameFacts& facts) {
  const int confirmed = tasks.succeeded;
  if (confirmed < fewest_confirmed) return false;
  if (facts.failed_tries == 0 && confirmed >= confirmed_in_clean_run && tasks.was_tested) return true;
  // Their own second tries say nothing about how often a first one fails.
  const double tries = std::max(0, facts.succeeded_tries - confirmed) + facts.failed_tries;
  const double failure_rate = (facts.failed_tries + 1) / (tries + 2);
  const double chance = std::pow(failure_rate, confirmed);
  // Such a run of failures could have begun at any try, unless it began with the node's first.
  return tasks.has_never_worked ? facts.nodes * chance <= 10 * most_chance
                                : (tries + confirmed) * chance <= most_chance;
}

/// Once every task that was to be tried elsewhere has been sent there.
Ruling by_trials(const TaskEvidence& tasks, const BlameFacts& facts) {
  const bool is_likely = tasks.succeeded > tasks.failed;
  const bool is_proved = is_likely && is_beyond_chance(tasks, facts);
  // A passing fault, such as a licence server's, hits whichever node starts tasks just then.
  const bool is_lasting = tasks.was_tested || (!tasks.can_test && !tasks.is_testing);
  const auto ruling = [&](Ruling::Action action) {
    return Ruling{action, 0,
                  fmt::format("failed {} in a row that then succeeded elsewhere", count_of(tasks.succeeded, "task"))};
  };
  if (is_proved && is_lasting) return ruling(Ruling::blame);
  if (tasks.is_testing || (tasks.pending > 0 && !is_proved)) return {};
  if (is_likely && tasks.can_test) return {Ruling::test_again};
  // The run is too small to tell, and nothing speaks for the node.
  const bool is_undecided = is_likely && tasks.has_never_worked && tasks.succeeded >= fewest_confirmed;
  return is_undecided ? ruling(Ruling::set_aside) : Ruling{Ruling::clear};
}

Ruling by_tasks(const TaskEvidence& tasks, const BlameFacts& facts) {
  if (tasks.failed >= sample_tasks && tasks.failed > tasks.succeeded) return {Ruling::clear};
  if (tasks.has_passed_test) return {Ruling::clear};
  // Where tasks take hours, so does their trial elsewhere. A healthy node must not wait for that.
  if (tasks.has_outlasted) return {Ruling::clear};
  if (tasks.is_kept_waiting && tasks.can_test && tasks.succeeded == 0) return {Ruling::test_again};
  // Until a task has succeeded somewhere, the program may just be broken.
  if (facts.succeeded_tries == 0) return {facts.is_round_over ? Ruling::clear : Ruling::none};
  if (tasks.needs_repeat && tasks.succeeded > 0) {
    if (tasks.is_testing || tasks.pending > 0) return {};
    return {tasks.untried > 0 ? Ruling::repeat : Ruling::clear};
  }
  const int wanted =
      tasks.succeeded > 0 ? tasks.untried : std::min(tasks.untried, sample_tasks - tasks.pending - tasks.failed);
  if (wanted > 0) return {Ruling::try_elsewhere, wanted};
  return by_trials(tasks, facts);
}

class NodeJudge {
 public:
  explicit NodeJudge(const BlameFacts& facts)
      : facts_(facts),
        passed_(count_nodes(facts, [](const NodeEvidence& node) { return node.report && node.report->has_passed(); })),
        usual_(usual_hardware_by_kind(facts)) {}

  std::vector<Ruling> run() const {
    std::vector<Ruling> rulings;
    int accused = 0;
    for (const NodeEvidence& node : facts_.evidence) {
      const Ruling& ruling = rulings.emplace_back(node.is_set_aside ? Ruling{} : by_itself(node));
      const bool is_suspect = node.tasks && ruling.action != Ruling::clear;
      const bool is_unfit = node.report && node.report->state == NodeReport::unfit;
      accused += node.is_set_aside || is_suspect || is_unfit || ruling.action == Ruling::blame ? 1 : 0;
    }
    for (int at = 0; is_most(accused, facts_) && at < size_of(rulings); ++at) {
      if (!facts_.evidence[at].is_set_aside) rulings[at] = among_many(facts_.evidence[at], rulings[at]);
    }
    return rulings;
  }

 private:
  Ruling by_itself(const NodeEvidence& node) const {
    if (node.is_lost) return blamed(std::string(lost_reason));
    if (!node.silence.empty()) return blamed(node.silence);
    if (std::string fault = fault_at_start(node); !fault.empty()) return blamed(std::move(fault));
    return node.tasks ? by_tasks(*node.tasks, facts_) : Ruling{};
  }

  std::string fault_at_start(const NodeEvidence& node) const {
    if (!node.report) return "";
    const NodeReport& report = *node.report;
    const bool peers_have_passed = 2 * passed_ >= facts_.nodes;
    if (!report.fault.empty() && peers_have_passed) {
      // Hosts need share no files. Then only the driver's own has them.
      const bool may_do_without = has_started(node) && !facts_.files_are_shared && passed_ < 2;
      if (!may_do_without) return report.fault;
    }
    // Unlike machines are no fault, unless the ranks cannot start on one.
    const auto usual = has_figures(node) && report.state != NodeReport::unfit ? usual_.find(node.kind) : usual_.end();
    const bool is_comparable = !node.kind.empty() || (report.state == NodeReport::refused && peers_have_passed);
    if (!is_comparable || usual == usual_.end()) return "";
    return shortfall(report.hardware, usual->second, node.promised.value_or(usual->second));
  }

  /// Where most nodes are accused.
  Ruling among_many(const NodeEvidence& node, const Ruling& own) const {
    if (node.is_lost) return {.action = Ruling::set_aside, .reason = own.reason};
    if (node.report && node.report->state == NodeReport::unfit) {
      // What every node lacks is the user's to mend. A single node has no peers, so only a spare can tell.
      const bool may_be_elsewhere = passed_ > 0 || (facts_.nodes == 1 && facts_.has_spare);
      return may_be_elsewhere ? Ruling{.action = Ruling::set_aside, .reason = node.report->fault} : Ruling{};
    }
    return {node.tasks ? Ruling::clear : Ruling::none};
  }

  const BlameFacts& facts_;
  int passed_;
  std::map<std::string, Hardware> usual_;
};

}  // namespace

std::vector<Ruling> judge_nodes(const BlameFacts& facts) { return NodeJudge(facts).run(); }

}  // namespace launch
