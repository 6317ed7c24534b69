#include "work/tune/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr const char* tuning_format = "launch-tuning-1";

const Words& kind_names() {
  static const Words names = {"measured", "warm-up", "cut", "failed"};
  return names;
}

std::string line_of(const char* kind, const Words& words) { return LineWriter().word(kind).quoted(words).line(); }

Error damaged() { return {"it is damaged", "run launch tune again", exit_status::failed}; }

double number_of(const std::string& word) {
  double value = -1;
  std::from_chars(word.data(), word.data() + word.size(), value);
  if (!std::isfinite(value) || value < 0) throw damaged();
  return value;
}

Candidate read_candidate(const Words& words) {
  if (words.size() < 4) throw damaged();
  Candidate candidate{parse_count(words[0], 1, limits::hosts), parse_count(words[1], 1, limits::ranks_per_node),
                      parse_switch(words[2]), parse_count(words[3], 0, limits::threads_per_core)};
  for (auto word = words.begin() + 4; word != words.end(); ++word) candidate.values.push_back(split_once(*word, '='));
  return candidate;
}

Trial read_trial(const Words& words, int candidates) {
  if (words.size() != 6) throw damaged();
  Trial trial{parse_count(words[0], 1, candidates) - 1,
              static_cast<TrialKind>(parse_choice(words[1], kind_names())),
              number_of(words[2]),
              number_of(words[3]),
              parse_count(words[4], 0, INT_MAX),
              words[5]};
  if (trial.figure == 0 && trial.kind == TrialKind::measured) throw damaged();
  return trial;
}

void read_tuning_line(Tuning& tuning, const std::string& kind, const Words& words) {
  if (kind == "key" && words.size() == 4)
    tuning.key = {words[0], words[1], words[2], parse_count(words[3], 0, INT_MAX)};
  if (kind == "began") tuning.began_microseconds = decimal(join(words, "")).value_or(0);
  if (kind == "program") tuning.program = words;
  if (kind == "given") tuning.given = words;
  if (kind == "minimize" || kind == "maximize") {
    tuning.metric = join(words, "");
    tuning.maximize = kind == "maximize";
  }
  if (kind == "candidate") tuning.candidates.push_back(read_candidate(words));
  if (kind == "trial") tuning.trials.push_back(read_trial(words, size_of(tuning.candidates)));
  if (kind == "end") tuning.end = static_cast<TuningEnd>(parse_choice(join(words, ""), names_of(TuningEnd{})));
}

}  // namespace

std::string Candidate::spec() const { return fmt::format("{}:{}", nodes, ranks); }

Words Candidate::options() const {
  Words words;
  if (pins_threads) words.emplace_back("--pin-threads");
  if (threads_per_core > 0) append(words, {"--threads-per-core", std::to_string(threads_per_core)});
  return words;
}

std::string Candidate::label() const {
  Words words = {spec()};
  append(words, options());
  for (const auto& [name, value] : values) words.push_back(name + "=" + shell_word(value));
  return join(words, " ");
}

const Words& names_of(TuningEnd /*unused*/) {
  static const Words names = {"none", "settled", "budget", "stopped"};
  return names;
}

int count_trials(const Tuning& tuning) {
  const auto counts = [](const Trial& trial) { return trial.kind != TrialKind::warm_up; };
  return static_cast<int>(std::count_if(tuning.trials.begin(), tuning.trials.end(), counts));
}

std::string figure_text(const Tuning& tuning, double figure) {
  const std::string digits =
      figure >= 100 && figure < 1e7 ? fmt::format("{:.0f}", figure) : fmt::format("{:#.3g}", figure);
  return tuning.metric.empty() ? digits + "s" : digits;
}

std::string tuning_text(const Tuning& tuning) {
  std::string text = LineWriter().word(tuning_format).line();
  text +=
      line_of("key", {tuning.key.program, tuning.key.platform, tuning.key.node_type, std::to_string(tuning.key.cpus)});
  text += line_of("began", {std::to_string(tuning.began_microseconds)});
  text += line_of("program", tuning.program) + line_of("given", tuning.given);
  text += line_of(tuning.maximize ? "maximize" : "minimize", {tuning.metric});
  for (const auto& candidate : tuning.candidates) {
    Words words = {std::to_string(candidate.nodes), std::to_string(candidate.ranks), candidate.pins_threads ? "1" : "0",
                   std::to_string(candidate.threads_per_core)};
    for (const auto& [name, value] : candidate.values) words.push_back(fmt::format("{}={}", name, value));
    text += line_of("candidate", words);
  }
  for (const auto& trial : tuning.trials) text += trial_line(trial);
  return tuning.end == TuningEnd::none ? text : text + end_line(tuning.end);
}

std::string trial_line(const Trial& trial) {
  return line_of("trial", {std::to_string(trial.candidate + 1), kind_names().at(static_cast<std::size_t>(trial.kind)),
                           fmt::format("{}", trial.figure), fmt::format("{}", trial.seconds),
                           std::to_string(trial.status), replace_all(trial.reason, "\n", " ")});
}

std::string end_line(TuningEnd end) { return line_of("end", {name_of(end)}); }

Tuning parse_tuning(std::string_view text) {
  const std::string_view format = text.substr(0, text.find('\n'));
  if (format != tuning_format && format.starts_with("launch-tuning-"))
    throw Error("it has the format " + in_quotes(format) + ", from a later release", "upgrade launch",
                exit_status::failed);
  Tuning tuning;
  try {
    for (const auto& [kind, words] : read_quoted_lines(whole_lines(text))) read_tuning_line(tuning, kind, words);
  } catch (const Error&) {
    throw damaged();
  }
  const auto has_fewer_nodes = [](const Candidate& a, const Candidate& b) { return a.nodes < b.nodes; };
  if (format != tuning_format || tuning.candidates.empty() || tuning.program.empty() ||
      !std::is_sorted(tuning.candidates.begin(), tuning.candidates.end(), has_fewer_nodes))
    throw damaged();
  return tuning;
}

}  // namespace launch
