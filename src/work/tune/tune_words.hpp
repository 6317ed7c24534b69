#pragma once

#include "record/recipe.hpp"
#include "settings/options.hpp"
#include "settings/request.hpp"
#include "work/tune/candidates.hpp"

/// The words of `launch tune`.
namespace launch {

/// Those that belong to this verb, and are no settings.
const std::vector<Option>& tune_options();

/// Throws Error for words of `launch tune` that are bad or missing.
TuneRequest read_tune(const Request& request);

/// The user's job with its tokens checked. It has no SPEC, and those of the grid are still in it.
JobRequest tuned_job(const Request& request, const TuneRequest& tune);

/// The user's options that change where ranks and threads go.
Words given_placement(const Request& request);

/// A recipe has "tune" for its SPEC, and for its program: NODES [OWN OPTIONS] -- PROGRAM...
Recipe tune_recipe(const Request& request);
/// Reads those words back.
Invocation tune_invocation(const Recipe& recipe);

}  // namespace launch
