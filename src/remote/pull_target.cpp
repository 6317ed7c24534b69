#include "remote/pull_target.hpp"
#include <fmt/core.h>
#include "base/paths.hpp"
#include "snapshot/content_id.hpp"

namespace launch {
namespace {

/// Git runs what it finds there, and some file systems ignore case.
bool is_in_repository(const std::string& name) { return contains(split(lower_case(name), '/'), ".git"); }

}  // namespace

PullTarget::PullTarget(std::string root, FrozenFiles sent, PulledFiles pulled)
    : root_(std::move(root)), sent_(std::move(sent)), pulled_(std::move(pulled)) {}

void PullTarget::note_pulled(const std::string& name, const std::string& id, bool is_there) {
  pulled_.add(name, id, sys::file_facts(path_in(root_, name)),
              is_there && (run_directory_.empty() || !contains(name, run_directory_)));
}

std::string PullTarget::objection(const std::string& name) const {
  if (!is_plain_relative(name)) return "it is no path in the project";
  if (is_in_repository(name)) return "it would be in .git";
  std::string_view directory = directory_part(name);
  while (!directory.empty() && sys::file_facts(path_in(root_, directory)).kind == sys::FileKind::none)
    directory = directory_part(directory);
  const std::string real = sys::real_path(path_in(root_, directory));
  if (real.empty() || !is_within(real, root_))
    return fmt::format("{} here is a link that leaves the project", in_quotes(directory));
  if (is_in_repository(path_below(real, root_))) return "it would be in .git";
  if (!sys::is_directory(real)) return fmt::format("{} here is no directory", in_quotes(directory));
  return "";
}

std::string PullTarget::objection_to_link(const std::string& name, const std::string& target) {
  // After a name, which may be a link itself, a ".." could lead anywhere.
  std::string_view rest = target;
  std::string_view directory = directory_part(name);
  for (; rest.starts_with("../") && !directory.empty(); rest.remove_prefix(3)) directory = directory_part(directory);
  if (rest.starts_with("./")) rest.remove_prefix(2);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  return is_plain_relative(rest) ? "" : "it is a link that may leave the project";
}

std::string PullTarget::id_here(const std::string& name) const {
  const std::string path = path_in(root_, name);
  const sys::FileKind kind = sys::file_facts(path).kind;
  return kind == sys::FileKind::file || kind == sys::FileKind::link ? id_of_file(path, kind) : "";
}

bool PullTarget::may_replace(const std::string& name, const std::string& new_id) const {
  if (sys::file_facts(path_in(root_, name)).kind == sys::FileKind::none) return true;
  const std::string id = id_here(name);
  const auto sent = sent_.find(name);

  const bool is_as_sent = sent != sent_.end() && sent->second.id == id;

  return !id.empty() && (id == new_id || is_as_sent || pulled_.has(name, id));
}

std::string PullTarget::put(const std::string& name, const sys::FileFacts& facts, const Bytes& bytes,
                            const std::string& suffix) {
  const std::string directory = sys::parent_of(path_in(root_, name));
  sys::make_directories(directory);
  sys::NewFile draft = sys::NewFile::draft_in(directory, facts.mode | 0600U);
  ContentId content;
  std::string target;
  bytes([&](std::string_view block) {
    content.add(block);
    if (facts.kind == sys::FileKind::link) {
      target += block;
    } else {
      draft.write(block);
    }
  });
  const std::string id = content.text();

  // Only now, since a large file takes long, and the user may go on editing.
  std::string taken = name;
  for (int number = 1; !may_replace(taken, id); ++number)
    taken = name + suffix + (number > 1 ? fmt::format("-{}", number) : "");
  if (facts.kind == sys::FileKind::link) {
    sys::remove_file(path_in(root_, taken));
    sys::make_link(target, path_in(root_, taken));
  } else {
    draft.set_modified(facts.modified_ns);
    draft.finish_as(path_in(root_, taken));
  }
  note_pulled(taken, id, taken == name);
  return taken;
}

}  // namespace launch
