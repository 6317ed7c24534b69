#include "cli/elsewhere.hpp"
#include <fmt/core.h>
#include "cli/command_line.hpp"
#include "cli/named_files.hpp"
#include "cli/reporting.hpp"
#include "cli/sending.hpp"
#include "cli/verbs.hpp"
#include "remote/pull.hpp"
#include "remote/serve.hpp"
#include "remote/which_run.hpp"
#include "settings/settings.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

std::vector<SentRun> runs_sent_to(const std::string& host) {
  Words warnings;
  std::vector<SentRun> runs = SentRuns(sys::current_environment()).all(warnings);
  log::warnings(warnings);
  if (!host.empty()) std::erase_if(runs, [&](const SentRun& run) { return run.host != host; });
  return runs;
}

/// The part of a call that is for one machine.
struct HostCall {
  std::string host;  ///< Empty for this one.
  Words words;       ///< For the verb.
  std::vector<SentRun> runs;
};

void add_to_its_host(std::vector<HostCall>& calls, const std::string& host, const std::string& word,
                     const std::optional<SentRun>& run) {
  const auto is_there = [&](const HostCall& call) { return call.host == host; };
  auto call = std::find_if(calls.begin(), calls.end(), is_there);
  if (call == calls.end()) call = calls.insert(calls.end(), {host});
  if (run || !word.empty()) call->words.push_back(run ? run->remote_snapshot : word);
  if (run) call->runs.push_back(*run);
}

/// Cancelling the latest of a name would leave the others running.
void refuse_name_of_several(const std::string& word, const SentRun& meant) {
  Words ids;
  for (const SentRun& run : meant.last.name == word ? runs_sent_to("") : std::vector<SentRun>{}) {
    if (run.last.name == word && !run.is_over()) ids.push_back(run.word());
  }
  if (ids.empty() || ids == Words{meant.word()}) return;
  throw Error(fmt::format("several runs are called {}, and not all are known to have ended", in_quotes(word)),
              "name one by its id: " + join(ids, ", "));
}

/// The words of the call that name runs; an empty one for the latest.
Words run_words_of(const VerbCall& call) {
  if (call.words.empty()) return {""};
  if (call.verb->takes == Takes::runs) return call.words;
  const std::string& first = call.words.front();
  const bool is_command = call.verb->takes == Takes::word_then_program && call.parsed.positionals.size() < 2;
  if (is_command) return {""};
  const bool may_be_spec = call.verb->takes == Takes::word_then_spec && call.words.size() == 1 && is_spec_alone(first);
  if (may_be_spec && !find_sent_run(first)) return {""};
  return {first};
}

std::vector<HostCall> calls_by_host(const VerbCall& call, const std::string& host) {
  std::vector<HostCall> calls;
  if (call.parsed.has("all") && host.empty()) {
    calls.push_back({"", call.words});
    for (const SentRun& run : call.words.empty() ? runs_sent_to("") : std::vector<SentRun>{}) {
      if (!run.is_over()) add_to_its_host(calls, run.host, "", run);
    }
    const RunIndex index(sys::current_environment());
    if (calls.size() > 1 && choose_runs(index, {.last = 1, .running = true}).views.empty()) calls.erase(calls.begin());
    return calls;
  }
  if (call.parsed.has("all")) return {{host, call.words}};

  const Words run_words = run_words_of(call);
  for (const std::string& word : run_words) {
    const std::optional<SentRun> run = find_sent_run(word, host);
    if (run && call.verb->name == "cancel") refuse_name_of_several(word, *run);
    add_to_its_host(calls, run ? run->host : host, word, run);
  }
  const int named = run_words.front().empty() ? 0 : size_of(run_words);
  append(calls.front().words, {call.words.begin() + std::min(named, size_of(call.words)), call.words.end()});
  return calls;
}

int carry_out_on_host(const VerbCall& call, const HostCall& part) {
  if (part.host.empty()) {
    VerbCall own = call;
    own.words = part.words;
    return call.verb->run(own);
  }

  const bool has_command = !call.parsed.rest.empty();
  if (call.verb->name == "shell" && !has_command) {
    throw Error(fmt::format("a shell needs a terminal, and a command on {} has none", part.host),
                "name a command after the run, or log in there");
  }
  Errand errand = errand_for(read_request(call.invocation, false), part.host);
  errand.runs = part.runs;
  if (has_command && sys::describe_input(0).kind != InputStream::other)
    errand.input = {.input = RemoteCommand::Input::pipe, .streams = true};
  errand.command.verb_words = part.words;
  if (errand.node_binary.empty() && !part.runs.empty()) errand.node_binary = part.runs.front().node_binary;
  errand.may_lack_runs = call.parsed.has("all");
  if (errand.may_lack_runs && !part.runs.empty()) errand.command.new_flags.emplace_back("all=false");
  return send_errand(std::move(errand));
}

int carry_out_on_hosts(const VerbCall& call, const std::vector<HostCall>& calls) {
  int first_failure = 0;
  for (const HostCall& part : calls) {
    int status = 0;
    try {
      status = carry_out_on_host(call, part);
    } catch (const Error& error) {
      log::error(error);
      status = error.status();
    }
    // As for runs of one machine, a --timeout that is up counts for more than a failure.
    if (first_failure == 0 || status == exit_status::still_running) first_failure = status;
    if (sys::has_stop_signal()) break;
  }
  return first_failure;
}

/// Its settings, input and data are on that machine, so --on cannot move it.
std::optional<int> rerun_where_it_ran(const VerbCall& call, const std::string& host) {
  const auto is_host = [](const SettingText& flag) { return flag.name == "on"; };
  const bool names_machine = std::any_of(call.invocation.flags.begin(), call.invocation.flags.end(), is_host);
  const std::string word = run_words_of(call).front();
  const bool is_of_named_host = !host.empty() && !word.empty() && find_sent_run(word, host);
  const HostCall part = calls_by_host(call, is_of_named_host ? host : "").front();
  if (names_machine && part.host != host) {
    const std::string where = part.host.empty() ? "was not sent from here to " + host : "was on " + part.host;
    throw Error(fmt::format("launch rerun stays on a run's machine, and {} {}",
                            word.empty() ? "the latest run" : in_quotes(word), where),
                "launch status shows its command; give --on to that");
  }
  return part.host.empty() ? std::nullopt : std::optional(rerun_sent(call, part.runs.front(), part.words));
}

void replace_flags(const RemoteCommand& command, Invocation& invocation) {
  std::erase_if(invocation.flags,
                [](const SettingText& flag) { return flag.name == "on" || flag.name == "remote-dir"; });
  for (SettingText& flag : invocation.flags) {
    if (flag.name.starts_with("after")) flag.values.front() = replace_all(flag.values.front(), command.host + ":", "");
  }
  for (const std::string& assignment : command.new_flags) {
    const auto parts = split_once(assignment, '=');
    const SettingText flag{parts.first, {parts.second}, "--" + parts.first};
    const bool is_setting = find_setting(flag.name) != nullptr;
    const auto is_same = [&](const SettingText& other) { return other.name == flag.name; };
    std::vector<SettingText>& flags = is_setting ? invocation.flags : invocation.verb_flags;
    std::erase_if(flags, is_same);
    flags.push_back(flag);
  }
}

int run_served_verb(VerbCall call, const RemoteCommand& command) {
  replace_flags(command, call.invocation);
  for (const SettingText& flag : call.invocation.verb_flags) {
    if (flag.spelling.empty()) call.parsed.options.push_back(flag);
  }
  if (command.verb_words) {
    call.words = *command.verb_words;
    call.parsed.positionals.resize(1);
    append(call.parsed.positionals,
           {call.words.begin(), call.words.end() - std::min(size_of(call.parsed.rest), size_of(call.words))});
  }
  return call.verb->run(call);
}

/// On the other machine. What the client has acted on is taken out, so nothing is sent on again.
int run_served_words(const RemoteCommand& command) {
  CommandLine line = read_command_line(command.words, what_it_names);
  if (VerbCall* call = std::get_if<VerbCall>(&line)) return run_served_verb(std::move(*call), command);
  Invocation& job = std::get<Invocation>(line);
  replace_flags(command, job);
  return run_work(job);
}

}  // namespace

std::optional<SentRun> find_sent_run(const std::string& word, const std::string& host) {
  const std::vector<SentRun> runs = runs_sent_to(host);
  if (runs.empty()) return std::nullopt;
  Words unused;
  return sent_run_meant(word, runs,
                        host.empty() ? RunIndex(sys::current_environment()).try_find(word, unused) : std::nullopt);
}

std::optional<int> run_verb_elsewhere(const VerbCall& call) {
  const Travels travels = call.verb->travels;
  if (travels == Travels::by_itself) return std::nullopt;
  if (travels == Travels::with_project) {
    Invocation invocation = call.invocation;
    invocation.program.assign(call.words.begin() + 1, call.words.end());
    const std::optional<Request> request = request_for_other_machine(invocation);
    if (!request) return std::nullopt;
    announce(*request);
    return run_on_other_machine(*request, false);
  }

  const std::string host = typed_host(call.invocation);
  if (call.verb->name == "rerun") return rerun_where_it_ran(call, host);
  if (travels == Travels::to_its_runs) {
    const std::vector<HostCall> calls = calls_by_host(call, host);
    const bool is_all_here = calls.size() == 1 && calls.front().host.empty();
    return is_all_here ? std::nullopt : std::optional(carry_out_on_hosts(call, calls));
  }
  if (host.empty()) return std::nullopt;
  if (travels == Travels::never)
    throw Error(fmt::format("launch {} does not take --on", call.verb->name), "leave it out");
  return send_errand(errand_for(read_request(call.invocation, false), host));
}

int pull_verb(const VerbCall& call) {
  const Request request = read_request(call.invocation, false);
  const std::optional<SentRun> run = find_sent_run(call.word(), typed_host(call.invocation));
  if (!run) {
    Words warnings;
    log::note(run_name(RunIndex(request.environment).find(call.word(), warnings)) +
              " ran on this machine, so there is nothing to fetch");
    return 0;
  }
  log::always_note("connecting to " + run->host);
  const Words paths(call.words.begin() + (call.words.empty() ? 0 : 1), call.words.end());
  return pull(*run, paths, request.job.output.dry_run, SentRuns(request.environment));
}

int serve_verb(const Words& words) { return serve(words, run_served_words); }

}  // namespace launch
