#include "adapters/starter/open_mpi_session.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace launch {
namespace {

constexpr std::string_view session_prefix = "/launch-ompi.";

bool is_place_parameter(const std::string& name) {
  return name.ends_with("tmpdir_base") || name.ends_with("top_session_dir") || name == "--tmpdir";
}

bool has_users_place(const Environment& environment, const Words& words) {
  if (std::any_of(words.begin(), words.end(), is_place_parameter)) return true;
  // Inside a step of ours, mpirun has set the other parameters itself.
  if (!own_open_mpi_session(environment).empty()) return false;
  return std::any_of(environment.begin(), environment.end(), [](const auto& variable) {
    return variable.first.starts_with("OMPI_MCA_") && is_place_parameter(variable.first);
  });
}

}  // namespace

Environment open_mpi_session(const std::string& parent, const std::string& name, const Environment& environment,
                             const Words& words) {
  if (has_users_place(environment, words)) return {};
  return {{open_mpi_session_variable, fmt::format("{}{}{}", parent, session_prefix, name)},
          // For the first releases of Open MPI 5. Later ones always do so.
          {"PRTE_MCA_prte_add_pid_to_session_dirname", "1"}};
}

std::string own_open_mpi_session(const Environment& environment) {
  const std::string directory = value_of(environment, open_mpi_session_variable);
  const auto name = directory.rfind('/');
  const bool is_ours = name != std::string::npos && directory.substr(name).starts_with(session_prefix);
  return is_ours ? directory : "";
}

}  // namespace launch
