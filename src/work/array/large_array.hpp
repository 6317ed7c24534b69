#pragma once

#include <string>

#include "model/job_request.hpp"
#include "model/layout.hpp"
#include "model/site.hpp"
#include "record/recipe.hpp"

namespace launch {

/// The way out for an array that is too large for its site: a command that runs all of its tasks.
std::string way_to_run_array(const JobRequest& request, const Site& site, const Recipe& recipe, const Layout& layout);

}  // namespace launch
