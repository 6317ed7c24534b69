#pragma once

#include "model/job.hpp"
#include "model/site.hpp"
#include "record/record.hpp"

/// What is kept beside a run, so that it can be described and repeated.
namespace launch {

/// Writes the recipe and keeps a copy of the input.
void keep_provenance(Recipe recipe, const Composition& composition, const Input& given);

/// Has git look at the working directory in the background, for a job whose driver will not.
void record_revision_later(const Job& job);

/// Writes the recipe again, after the scheduler's command has changed.
void record_submission(const Composition& composition);

/// Those that Lmod or Environment Modules has loaded.
Words loaded_modules(const Environment& environment);

/// Nothing where it is gone or damaged.
std::optional<Recipe> read_recipe(const std::string& run_directory);

/// All but its `command`.
RunFacts facts_of(const RunView& view);

}  // namespace launch
