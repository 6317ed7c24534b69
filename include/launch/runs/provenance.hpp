#pragma once

#include "launch/model/job.hpp"
#include "launch/model/site.hpp"
#include "launch/record/record.hpp"

/// What is kept beside a run, so that it can be described and repeated.
namespace launch {

/// Writes the recipe and keeps a copy of the input. git looks at the working directory in the background.
void keep_provenance(Recipe recipe, const Composition& composition, const InputStream& input);

/// Writes the recipe again, after the scheduler's command has changed.
void record_submission(const Composition& composition);

/// The same question as for a run, asked now. Nothing outside a checkout, or where git is slow.
std::optional<Revision> current_revision(const std::string& directory, double seconds);

/// Those that Lmod or Environment Modules has loaded.
Words loaded_modules(const Environment& environment);

/// All but its `command` and `tuning`.
RunFacts facts_of(const RunView& view);

}  // namespace launch
