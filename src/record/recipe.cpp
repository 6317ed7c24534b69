#include "record/recipe.hpp"

#include <fmt/core.h>

#include <climits>

#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr const char* recipe_format = "launch-recipe-1";

/// In the order of Source.
const Words& source_names() {
  static const Words names = {"profile", "config", "old-script", "old-variable", "variable", "flag"};
  return names;
}

Words shape_words(const RunShape& shape) {
  Words words;
  each_shape_field(shape, [&](const char* name, int value) { words.push_back(fmt::format("{}={}", name, value)); });
  return words;
}

RunShape parse_shape(const Words& words) {
  RunShape shape;
  for (const auto& word : words) {
    const auto parts = split_once(word, '=');
    each_shape_field(shape, [&](const char* name, auto& value) {
      if (parts.first == name)
        value = static_cast<std::remove_reference_t<decltype(value)>>(parse_count(parts.second, 0, INT_MAX));
    });
  }
  const bool is_sound =
      shape.ranks > 0 && shape.ranks_per_node > 0 && shape.least_nodes > 0 && shape.least_nodes <= shape.most_nodes;
  return is_sound ? shape : RunShape{};
}

void read_recipe_line(Recipe& recipe, const std::string& kind, const Words& words) {
  const std::map<std::string, std::string*> texts = {{"directory", &recipe.working_directory},
                                                     {"spec", &recipe.spec},
                                                     {"variables-runtime", &recipe.variables_runtime},
                                                     {"input", &recipe.input},
                                                     {"input-bytes", &recipe.input_bytes},
                                                     {"hosts", &recipe.hosts}};
  const std::map<std::string, Words*> lists = {
      {"program", &recipe.program}, {"submit", &recipe.submit}, {"modules", &recipe.modules}};
  if (texts.contains(kind)) *texts.at(kind) = join(words, " ");
  if (lists.contains(kind)) *lists.at(kind) = words;
  if (kind == "shape") recipe.shape = parse_shape(words);
  recipe.had_pipe = recipe.had_pipe || kind == "pipe";
  if (kind != "setting" || words.size() < 3) return;
  recipe.settings.push_back({.name = words[0],
                             .values = {words.begin() + 3, words.end()},
                             .origin = words[2],
                             .source = static_cast<Source>(parse_choice(words[1], source_names()))});
}

}  // namespace

std::string recipe_text(const Recipe& recipe) {
  std::string text = LineWriter().word(recipe_format).line();
  const auto add = [&](const char* kind, const Words& words) {
    if (!join(words, "").empty()) text += LineWriter().word(kind).quoted(words).line();
  };
  add("directory", {recipe.working_directory});
  add("spec", {recipe.spec});
  add("program", recipe.program);
  for (const auto& setting : recipe.settings) {
    Words words = {setting.name, source_names().at(static_cast<std::size_t>(setting.source)), setting.origin};
    append(words, setting.values);
    add("setting", words);
  }
  add("variables-runtime", {recipe.variables_runtime});
  add("input", {recipe.input});
  add("input-bytes", {recipe.input_bytes});
  add("shape", shape_words(recipe.shape));
  add("submit", recipe.submit);
  add("modules", recipe.modules);
  add("hosts", {recipe.hosts});
  return text + (recipe.had_pipe ? "pipe\nend\n" : "end\n");
}

std::optional<Recipe> parse_recipe(std::string_view text) {
  try {
    const std::vector<QuotedLine> lines = read_quoted_lines(text);
    if (lines.empty() || !lines.front().is_just(recipe_format) || !lines.back().is_just("end")) return std::nullopt;
    Recipe recipe;
    for (const auto& [kind, words] : lines) read_recipe_line(recipe, kind, words);
    return recipe;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Command revision_query(const std::string& directory) {
  return {{"git", "-C", directory, "--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain=v2",
           "--branch", "--no-ahead-behind", "--untracked-files=no"}};
}

std::optional<Revision> parse_revision(std::string_view output) {
  Revision revision;
  for (const auto& line : split(output, '\n')) {
    if (line.starts_with("# branch.oid ")) revision.commit = split(line, ' ').back();
    revision.is_dirty = revision.is_dirty || (!line.empty() && !line.starts_with('#'));
  }
  return revision.commit.empty() || revision.commit == "(initial)" || !output.ends_with('\n') ? std::nullopt
                                                                                              : std::optional(revision);
}

std::string revision_text(const Revision& revision) {
  return fmt::format("# branch.oid {}\n{}", revision.commit, revision.is_dirty ? "changed\n" : "");
}

}  // namespace launch
