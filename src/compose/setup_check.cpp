#include "compose/setup_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/shell_syntax.hpp"

namespace launch {
namespace {

/// The words of a usual command that name what it writes.
Words written_by(const Words& words) {
  if (words.empty()) return {};
  const std::string program = base_name(words.front());
  Words operands;
  Words directories;  // Those that an option names.
  for (std::size_t at = 1; at < words.size(); ++at) {
    const auto [option, value] = split_once(words[at], '=');
    const bool names_directory =
        contains(Words{"--target-directory", "--directory", "--target", "--prefix", "-C"}, option) ||
        (option == "-t" && program != "rsync") || (option == "-d" && program == "unzip");
    if (names_directory && (!value.empty() || at + 1 < words.size()))
      directories.push_back(value.empty() ? words[at + 1] : value);
    if (!option.starts_with('-')) operands.push_back(words[at]);
  }
  if (contains(Words{"cp", "rsync", "scp", "mv", "ln", "install"}, program))
    return directories.empty() && !operands.empty() ? Words{operands.back()} : directories;
  if (contains(Words{"tar", "unzip", "pip", "pip3"}, program)) return directories;
  if (program == "mktemp") return operands.empty() && contains(words, "-d") ? Words{"/tmp"} : operands;
  const bool writes_operands =
      contains(Words{"mkdir", "touch", "tee", "dd", "curl", "wget", "git", "cd", "virtualenv"}, program) ||
      contains(words, "venv");
  return writes_operands ? operands : Words{};
}

/// Follows a set-up's commands, to find one that writes where only its own node can see it.
class LocalWrites {
 public:
  /// The job relies on `shared` directories in any case, wherever they are.
  explicit LocalWrites(Words shared) : shared_(std::move(shared)) {}

  /// The path that `command` writes to, if that is on its node alone; else empty.
  std::string of(const SimpleCommand& command) {
    for (const Words* words : {&command.assignments, &command.words}) {
      for (const auto& word : *words) note_assignment(word);
    }
    Words targets = command.outputs;
    append(targets, written_by(command.words));
    // No rank needs a log.
    std::erase_if(targets, [](const std::string& path) { return path.ends_with(".log"); });
    const auto found =
        std::find_if(targets.begin(), targets.end(), [this](const auto& word) { return is_local(word); });
    return found == targets.end() ? "" : *found;
  }

 private:
  void note_assignment(const std::string& word) {
    const auto [name, value] = split_once(word, '=');
    if (!contains(word, "=") || !is_variable_name(name)) return;
    const bool is_local_value = is_local(value);
    std::erase(places_, "$" + name);
    if (is_local_value) places_.push_back("$" + name);
  }

  /// As in of=${TMPDIR:-/tmp}/x, where either place counts.
  bool is_local(const std::string& word) const {
    const std::string path = without_braces(word.substr(word.find('=') + 1)) + "/";
    const std::size_t fallback = path.find(":-");
    return is_local_path(path.substr(0, fallback) + "/") ||
           (fallback != std::string::npos && is_local_path(path.substr(fallback + 2)));
  }

  bool is_local_path(const std::string& path) const {
    const auto holds_it = [&](const std::string& place) { return place.size() > 1 && path.starts_with(place + "/"); };
    return std::any_of(places_.begin(), places_.end(), holds_it) &&
           std::none_of(shared_.begin(), shared_.end(), holds_it);
  }

  Words shared_;
  Words places_ = {"/tmp",    "/var/tmp", "/dev/shm",      "/local",         "/localscratch", "/lscratch",
                   "/mnt/bb", "$TMPDIR",  "$SLURM_TMPDIR", "$LOCAL_SCRATCH", "$PBS_JOBFS"};
};

}  // namespace

bool sets_up_one_of_several(const Target& target, const Resources& resources) {
  const bool has_ranks = target.runtime->traits.has_ranks || target.request.traits.starts_steps;
  return has_ranks && resources.nodes > 1 && !target.request.traits.is_inner;
}

void refuse_node_local_setup(const Target& target, const Resources& resources) {
  if (!sets_up_one_of_several(target, resources)) return;
  const Site& site = target.site;
  const std::string fact =
      fmt::format("{} runs on one of the {} nodes", target.request.origin_of("setup"), resources.nodes);
  const ShellSyntax syntax = scan_shell_text(join(target.request.around.setup, "\n"));
  LocalWrites writes({site.working_directory, site.output.path, value_of(site.environment, "HOME")});
  bool waits = false;
  bool starts_daemon = false;
  for (const SimpleCommand& command : syntax.commands) {
    waits = waits || contains(command.words, "wait");
    starts_daemon = starts_daemon || contains(command.words, "setsid");
    const std::string path = writes.of(command);
    if (path.empty()) continue;
    throw Error(
        fmt::format("{}, and the others would lack what it puts in {}", fact, in_quotes(path)),
        fmt::format("use a shared directory; or run the command on each node, as in: --setup 'launch {} cp data /tmp'",
                    resources.nodes));
  }
  if (starts_daemon || (!syntax.jobs.empty() && !waits))
    throw Error(fact + ", and the others would lack the process that it starts", helper_advice);
}

}  // namespace launch
