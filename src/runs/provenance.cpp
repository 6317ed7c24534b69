#include "runs/provenance.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "drive/revision.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/process.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

std::string recipe_path(const std::string& run_directory) { return fmt::format("{}/{}", run_directory, recipe_file); }

}  // namespace

void keep_provenance(Recipe recipe, const Composition& composition, const Input& given) {
  const InputStream& input = given.stream;
  const std::string& directory = composition.job.run_directory;
  // A file that an earlier job may yet write is read where it is.
  const auto is_dependency = [](const SettingText& text) { return text.name.starts_with("after"); };
  const auto is_input = [](const SettingText& text) { return text.name == "input"; };
  const bool is_read_in_place = std::any_of(recipe.settings.begin(), recipe.settings.end(), is_dependency) &&
                                std::any_of(recipe.settings.begin(), recipe.settings.end(), is_input);
  if (!composition.input_copy && input.kind == InputStream::file && !is_read_in_place) {
    const sys::Descriptor named =
        composition.input_file.empty() ? sys::Descriptor() : sys::open_input(composition.input_file);
    if (input.bytes_left > limits::copied_input_bytes) {
      recipe.input = live_path(input.path);
      recipe.input_bytes = std::to_string(input.bytes_left);
    } else if (composition.input_file.empty() || named) {
      sys::copy_input(named ? named.get() : 0, fmt::format("{}/{}", directory, input_copy_file));
    }
  }
  const bool was_empty = given.has_ended && given.piped_bytes == 0;
  recipe.had_pipe = !composition.input_copy && input.kind == InputStream::pipe && !was_empty;
  recipe.submit = composition.submit.argv;
  recipe.shape = composition.shape;
  recipe.working_directory = live_path(recipe.working_directory);
  sys::write_atomically(recipe_path(directory), recipe_text(recipe), 0600);

  const std::string revision_path = fmt::format("{}/{}", directory, revision_file);
  if (const std::string snapshot = snapshot_holding(composition.job.working_directory); !snapshot.empty()) {
    const std::string revision = read_snapshot(snapshot).revision;
    if (!revision.empty()) sys::write_atomically(revision_path, revision);
  } else if (is_in_checkout(composition.job.working_directory)) {
    sys::open_to_append(revision_path);
  }
}

void record_submission(const Composition& composition) {
  const std::string& directory = composition.job.run_directory;
  auto recipe = read_recipe(directory);
  if (!recipe) return;
  recipe->submit = composition.submit.argv;
  recipe->shape = composition.shape;
  sys::write_atomically(recipe_path(directory), recipe_text(*recipe), 0600);
}

void record_revision_later(const Job& job) {
  if (learns_revision_late(job) || !snapshot_holding(job.working_directory).empty()) return;
  // Opened now, so that a late answer cannot bring back a run whose files are gone.
  const sys::Descriptor file = sys::open_to_write(fmt::format("{}/{}", job.run_directory, revision_file));
  if (!file) return;
  sys::run_detached([&] {
    const sys::Descriptor nothing = sys::open_to_write("/dev/null");
    sys::redirect({nothing.get(), file.get(), nothing.get()});
    sys::close_other_descriptors();
    const auto revision = current_revision(job.working_directory, revision_patience_seconds);
    if (revision && sys::file_size(1) == 0) sys::write_all(1, revision_text(*revision));
  });
}

Words loaded_modules(const Environment& environment) {
  Words names = split(value_of(environment, "LOADEDMODULES"), ':');
  std::erase(names, "");
  return names;
}

std::optional<Recipe> read_recipe(const std::string& run_directory) {
  return parse_recipe(sys::try_read(recipe_path(run_directory)).value_or(""));
}

RunFacts facts_of(const RunView& view) {
  const std::string& directory = view.record.directory;
  RunFacts facts{.recipe = read_recipe(directory),
                 .revision = parse_revision(sys::try_read(fmt::format("{}/{}", directory, revision_file)).value_or("")),
                 .nodes = view.status_file.hosts};
  if (facts.nodes.empty() && facts.recipe) facts.nodes = facts.recipe->hosts;
  if (sys::size_of_file(directory + "/out.txt") > 0) facts.last_output = sys::modified_seconds(directory + "/out.txt");
  return facts;
}

}  // namespace launch
