#include "remote/pull.hpp"
#include <fmt/core.h>
#include "base/paths.hpp"
#include "base/units.hpp"
#include "remote/connection.hpp"
#include "remote/progress.hpp"
#include "remote/pull_target.hpp"
#include "remote/run_outputs.hpp"
#include "remote/served_runs.hpp"
#include "runs/inquiry.hpp"
#include "runs/run_directory.hpp"
#include "snapshot/content_id.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {
namespace {

/// A file of the server's listing.
struct ListedFile {
  std::string name;
  sys::FileFacts facts;
  std::string target;  ///< Of a link.
};

Words words_of_listed(const std::string& name, const std::string& source) {
  const sys::FileFacts facts = sys::fresh_file_facts(source);
  return {name, std::to_string(facts.mode), std::to_string(facts.size),
          std::to_string(std::max<std::int64_t>(0, facts.modified_ns)), sys::link_target(source)};
}

ListedFile listed_from(const Message& message) {
  const std::string& target = message.word(4);
  return {message.word(0),
          {.kind = target.empty() ? sys::FileKind::file : sys::FileKind::link,
           .mode = static_cast<unsigned>(message.number(1) & 0777),
           .size = message.number(2),
           .modified_ns = message.number(3)},
          target};
}

/// "'a', 'b' and 7 more".
std::string some_of(const Words& names) {
  constexpr int most_named = 5;
  Words named;
  for (int i = 0; i < std::min(most_named, size_of(names)); ++i) named.push_back(in_quotes(names[i]));
  return join(named, ", ") +
         (size_of(names) > most_named ? fmt::format(" and {} more", size_of(names) - most_named) : "");
}

/// A path counts from here if we are in the project, and otherwise from where the run was started.
Words paths_below_root(const SentRun& run, const Words& typed) {
  const std::string here =
      is_within(sys::current_directory(), run.root) ? sys::current_directory() : run.working_directory;
  Words paths;
  for (const std::string& word : typed) {
    std::string path = plain_path(word.starts_with('/') ? word : path_in(here, word));
    // The user may have come into the project by a link.
    for (std::string above = path; !is_within(path, run.root) && above != "/"; above = sys::parent_of(above)) {
      if (sys::real_path(above) == run.root) path = path_in(run.root, path_below(path, above));
    }
    if (!is_within(path, run.root)) {
      throw Error(fmt::format("{} is outside the project {}", in_quotes(word), run.root),
                  "name a path in it, or copy that file with scp");
    }
    paths.push_back(path_below(path, run.root));
  }
  return paths.empty() ? Words{""} : paths;
}

FrozenFiles files_as_sent(const SentRun& run, const SentRuns& sent) {
  try {
    const Snapshot snapshot = read_snapshot(sent.snapshot_directory(run));
    return snapshot.store().read_tree(snapshot.tree);
  } catch (const Error&) {
    return {};  // Each file here then counts as changed.
  }
}

class Puller {
 public:
  Puller(SentRun run, Words paths, const SentRuns& sent)
      : run_(std::move(run)),
        paths_(std::move(paths)),
        sent_(sent),
        target_(sys::real_path(run_.root), files_as_sent(run_, sent), sent.pulled_files(run_.root, run_.host)),
        connection_(run_.host, run_.node_binary),
        link_(connection_.link()) {}

  int run(bool only_lists) {
    try {
      read_listing();
      if (only_lists) {
        for (const ListedFile& file : files_)
          log::result(fmt::format("{:>11}  {}\n", bytes_text(file.facts.size), in_quotes(file.name)));
        return status_;
      }
      fetch();
    } catch (const LinkLost&) {
      target_.save_list();
      throw connection_.loss("so not all files have come");
    }
    target_.save_list();
    return status_;
  }

 private:
  void fail(const std::string& text) {
    log::warning(text);
    status_ = exit_status::check_failed;
  }

  void refuse(const ListedFile& file, const std::string& objection) {
    fail(fmt::format("{} is not fetched: {}", in_quotes(file.name), objection));
  }

  void read_listing() {
    Words request = {run_.remote_snapshot};
    append(request, paths_);
    link_.send("pull", request);
    Words known;
    for (Message message = link_.receive(); message.kind != "end"; message = link_.receive()) {
      if (message.kind == "file") {
        known.push_back(message.word(0));
        consider(listed_from(message));
      } else {
        if (message.kind == "replaced") append(known, message.words);
        take_remark(message);
      }
    }
    for (const std::string& path : paths_) {
      const auto is_in_it = [&](const std::string& name) { return is_within(name, path); };
      if (path.empty() || std::any_of(known.begin(), known.end(), is_in_it)) continue;
      fail(fmt::format("run {} has written nothing in {}", run_.word(), in_quotes(path)));
    }
  }

  void take_remark(const Message& message) {
    if (message.kind == "state") {
      RemoteState state = state_from(message.words);
      state.snapshot = run_.last.snapshot;
      run_.last = state;
      target_.set_run_directory(token_of(state.directory));
      sent_.save(run_);
      if (!run_.has_ended())
        log::warning(fmt::format("run {} has not ended, so its files may be unfinished", run_.word()));
    } else if (message.kind == "no-run") {
      sent_.forget(run_);
      throw missing_run(run_);
    } else if (message.kind == "replaced") {
      fail("not fetched, since they are gone or a later run has overwritten them: " + some_of(message.words));
    } else if (message.kind == "later") {
      log::warning("not fetched, since they have changed after the run, which may have written them too: " +
                   some_of(message.words));
    } else if (message.kind == "changed") {
      log::warning("these have changed after the run: " + some_of(message.words));
    } else if (message.kind == "by-time") {
      log::note("these changed while the run was at work, so they are taken for its own: " + some_of(message.words));
    } else if (message.kind == "shared") {
      fail(fmt::format("another run was at work at the same time, and these may be its: {}", some_of(message.words)));
    } else if (message.kind == "outside") {
      log::warning(fmt::format("left there, since the run wrote them outside the project: {}", some_of(message.words)));
    } else {
      throw protocol_error(message);
    }
  }

  void consider(ListedFile file) {
    const auto holds_it = [&](const std::string& path) { return path.empty() || is_within(file.name, path); };
    std::string objection = target_.objection(file.name);
    if (objection.empty() && !file.target.empty()) objection = PullTarget::objection_to_link(file.name, file.target);
    if (objection.empty() && std::none_of(paths_.begin(), paths_.end(), holds_it)) objection = "it was not asked for";
    if (!objection.empty()) return refuse(file, objection);
    files_.push_back(std::move(file));
  }

  void fetch() {
    std::int64_t bytes = 0;
    Words request;
    for (const ListedFile& file : files_) {
      const bool may_be_same = sys::file_facts(path_in(run_.root, file.name)).size == file.facts.size;
      append(request, {file.name, may_be_same ? target_.id_here(file.name) : ""});
      bytes += file.facts.size;
    }
    link_.send("fetch", request);

    TransferProgress progress("fetching from " + run_.host, size_of(files_), bytes);
    int same = 0;
    for (int i = 0; i < size_of(files_); ++i) {
      const Message answer = link_.receive();
      if (answer.kind == "same") {
        target_.note_pulled(files_[i].name, request[2 * i + 1]);
        progress.add(files_[i].facts.size);
        ++same;
      } else {
        take_file(files_[i], progress);
      }
    }
    log::note(fmt::format("fetched {} into {}{}", progress.total_text(), run_.root,
                          same > 0 ? fmt::format("; {} had not changed", same) : ""));
  }

  void take_file(const ListedFile& file, TransferProgress& progress) {
    // A link that has just come may stand where a directory was to be.
    if (const std::string objection = target_.objection(file.name); !objection.empty()) {
      receive_blocks(link_, [](std::string_view /*block*/) {});
      return refuse(file, objection);
    }
    const auto bytes = [&](const sys::TakeBlock& take) {
      receive_blocks(link_, [&](std::string_view block) {
        if (sys::has_stop_signal()) throw LinkLost();
        if (file.target.empty()) take(block);
        progress.add(size_of(block));
      });
      if (!file.target.empty()) take(file.target);
    };
    std::string suffix = "." + (run_.last.id.empty() ? run_.last.snapshot : run_.last.id);
    std::erase_if(suffix, [](char c) { return c == '/' || c == '\0'; });
    const std::string name = target_.put(file.name, file.facts, bytes, suffix);
    if (name != file.name)
      fail(fmt::format("{} has changes here, so the run's version is in {}", in_quotes(file.name), in_quotes(name)));
  }

  SentRun run_;
  Words paths_;
  const SentRuns& sent_;
  PullTarget target_;
  Connection connection_;
  Link& link_;
  std::vector<ListedFile> files_;
  int status_ = 0;
};

}  // namespace

int pull(SentRun run, const Words& paths, bool only_lists, const SentRuns& sent) {
  if (!sys::is_directory(run.root)) {
    throw Error(fmt::format("run {} was sent from {}, which is gone", run.word(), run.root),
                "make that directory again");
  }
  Words below = paths_below_root(run, paths);
  return Puller(std::move(run), std::move(below), sent).run(only_lists);
}

void serve_pull(Link& link, const Message& request, const Record& record) {
  // That also returns the results of a job that could not do so itself.
  const RunView view = inquire(RunIndex(sys::current_environment()), record);
  Record known = view.record;
  known.outcome = view.outcome;
  link.send("state", words_of_state(state_of_served(known)));

  const RunOutputs outputs = find_run_outputs(view.record, {request.words.begin() + 1, request.words.end()});
  for (const auto& [name, source] : outputs.sources) link.send("file", words_of_listed(name, source));
  if (!outputs.replaced.empty()) link.send("replaced", outputs.replaced);
  if (!outputs.later.empty()) link.send("later", outputs.later);
  if (!outputs.shared.empty()) link.send("shared", outputs.shared);
  if (!outputs.changed.empty()) link.send("changed", outputs.changed);
  if (!outputs.by_time.empty()) link.send("by-time", outputs.by_time);
  if (!outputs.outside.empty()) link.send("outside", outputs.outside);
  link.send("end");

  // The client reads the files that it has already, which may take long.
  constexpr double patience_seconds = 3600;
  link.keep_waiting = [](double silent_seconds) { return silent_seconds < patience_seconds; };
  const Message fetch = link.expect("fetch");
  for (int i = 0; i < size_of(fetch.words); i += 2) {
    const auto source = outputs.sources.find(fetch.word(i));
    if (source == outputs.sources.end()) throw protocol_error(fetch);
    const sys::FileKind kind = sys::file_facts(source->second).kind;
    const bool is_same = !fetch.word(i + 1).empty() && id_of_file(source->second, kind) == fetch.word(i + 1);
    link.send(is_same ? "same" : "differs");
    if (!is_same) send_blocks(link, [&](const sys::TakeBlock& take) { sys::each_block(source->second, kind, take); });
  }
  link.flush();
}

}  // namespace launch
