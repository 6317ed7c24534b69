// Refuses a request in which a token would not take effect, before anything starts.

#include "compose/token_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "model/tokens.hpp"

namespace launch {
namespace {

/// Text that the user gave, and the names of the tokens that are filled in there.
struct TokenPlace {
  std::string origin;
  std::string text;
  Words filled;
};

const Words& rank_names() {
  static const Words names = {"RANK", "LEGATE_GLOBAL_RANK"};
  return names;
}

class TokenCheck {
 public:
  explicit TokenCheck(const JobRequest& request) : request_(request), values_(request.traits.tokens) {}

  void run() const {
    for (const TokenPlace& place : places()) {
      const Words names = undefined_tokens(place.text, place.filled);
      for (const auto& name : names) check(place, name);
      for (const auto& name : place.filled) refuse_escape(place, name);
    }
  }

 private:
  std::vector<TokenPlace> places() const {
    const JobRequest::Around& around = request_.around;
    Words in_commands = values_;
    append(in_commands, rank_names());
    // A sweep is one job, which has one container and one set of options for its starter.
    const Words in_job = request_.has_run_values() ? Words{} : values_;
    const Words in_array = request_.asks.array.empty() ? Words{} : values_;
    std::vector<TokenPlace> places;
    const auto add = [&](const char* setting, const Words& words, const Words& filled) {
      places.push_back({request_.origin_of(setting), join(words, " "), filled});
    };
    const auto add_program = [&](const JobRequest& whose) {
      if (!whose.traits.has_own_tokens)
        places.push_back({"the program's arguments", join(whose.program, " "), in_commands});
      for (const auto& [name, value] : whose.around.env) add("env", {value}, values_);
    };
    add_program(request_);
    for (const auto& part : request_.parts) add_program(part);
    add("wrapper", around.wrapper, in_commands);
    add("valgrind-args", around.valgrind_args, in_commands);
    add("legate-arg", around.legate_args, in_commands);
    for (const Run& run : request_.runs) {
      if (!run.extra_args.empty()) add("extra-args", run.extra_args, in_commands);
    }
    Words in_container = in_job;
    append(in_container, rank_names());
    add("image", {around.container.image}, in_container);
    add("mount", around.container.mounts, in_container);
    add("starter-arg", request_.where.starter_args, in_array);
    add("until", {request_.retry.until}, in_array);
    add("setup", around.setup, {});
    add("input", {around.input}, {});
    add("output-dir", {request_.output.directory}, {});
    add("output", {request_.output.logs.output}, {});
    add("error", {request_.output.logs.errors}, {});
    add("job-name", {request_.asks.job_name}, {});
    add("scheduler-arg", request_.asks.scheduler_args, {});
    return places;
  }

  void check(const TokenPlace& place, const std::string& name) const {
    if (is_for_inner_launch(place.text, name)) return;
    const std::string token = token_for(name);
    Words defined = values_;
    append(defined, rank_names());
    if (contains(defined, name))
      throw Error(fmt::format("{}: {} is not filled in there", place.origin, token), way_to_reach(place, name));
    const std::string nearest = nearest_name(name, defined);
    // In a run without values, other programs' words such as %%DATE%% are nothing to us.
    const bool may_be_ours = !values_.empty() || is_spelling_of(name, "VALUE") || is_spelling_of(name, "RANK");
    if (!may_be_ours) return;
    std::string way_out = fmt::format("define it with --grid {}=LIST", name);
    if (is_spelling_of(name, "VALUE")) way_out = "%%VALUE%% comes from --tasks, --sweep or --array";
    if (!nearest.empty()) way_out = fmt::format("did you mean {}?", token_for(nearest));
    if (!values_.empty()) way_out += fmt::format("\n  this run has %%{}%%", join(values_, "%%, %%"));
    throw Error(fmt::format("{}: nothing defines {}", place.origin, token),
                fmt::format("{}\n  to pass the text {} itself, write {}", way_out, token, escaped_token(name)));
  }

  static void refuse_escape(const TokenPlace& place, const std::string& name) {
    if (!contains(place.text, escaped_token(name))) return;
    throw Error(fmt::format("{}: {} cannot stay text, since this run fills in {}", place.origin, escaped_token(name),
                            token_for(name)),
                "put the text in a file or a variable for the program to read");
  }

  std::string way_to_reach(const TokenPlace& place, const std::string& name) const {
    if (contains(rank_names(), name)) return "each rank has its number in $LAUNCH_RANK";
    const bool is_log = place.text == request_.output.logs.output || place.text == request_.output.logs.errors;
    if (is_log) return "there %a is an array's index; launch logs --task N prints the output of any one task";
    if (!request_.asks.array.empty()) return "the set-up and the program have the index in $LAUNCH_TASK";
    if (place.origin == request_.origin_of("until")) return "there it is only for an array";
    return "use it in the program's arguments, --wrapper or --env";
  }

  static bool is_for_inner_launch(const std::string& text, const std::string& name) {
    if (!contains(text, "launch")) return false;
    if (contains(rank_names(), name)) return true;
    if (name == "VALUE") return contains(text, "--sweep") || contains(text, "--array") || contains(text, "--tasks");
    return contains(text, "--table") || (contains(text, "--grid") && contains(text, name + "="));
  }

  static bool is_spelling_of(const std::string& name, const std::string& ours) {
    const std::string typed = upper_case(name);
    return typed == ours || typed == ours + "S" ||
           std::is_permutation(typed.begin(), typed.end(), ours.begin(), ours.end());
  }

  /// Empty where none is near.
  static std::string nearest_name(const std::string& name, const Words& defined) {
    Words lowered;
    for (const auto& one : defined) lowered.push_back(lower_case(one));
    const std::string* nearest = nearest_choice(name, lowered);
    return nearest == nullptr ? "" : defined[nearest - lowered.data()];
  }

  const JobRequest& request_;
  Words values_;  ///< The names that this run defines.
};

void restore_literals(JobRequest& request) {
  JobRequest::Around& around = request.around;
  std::vector<Words*> lists = {
      &request.program,         &around.wrapper, &around.valgrind_args,       &around.legate_args,
      &around.container.mounts, &around.setup,   &request.where.starter_args, &request.asks.scheduler_args};
  for (Run& run : request.runs) lists.push_back(&run.extra_args);
  for (Words* words : lists) {
    for (auto& word : *words) word = with_literal_tokens(word);
  }
  for (std::string* text : {&around.container.image, &around.input, &request.retry.until, &request.asks.job_name,
                            &request.output.directory})
    *text = with_literal_tokens(*text);
  for (auto& [name, value] : around.env) value = with_literal_tokens(value);
  for (auto& part : request.parts) restore_literals(part);
}

}  // namespace

JobRequest with_checked_tokens(JobRequest request) {
  TokenCheck(request).run();
  restore_literals(request);
  return request;
}

}  // namespace launch
