#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace launch {

struct Host {
  std::string name;
  int slots = 0;  ///< The ranks that it offers; 0 where the list does not say.

  // How to reach it, where a hostfile says.
  std::string user, port, interface;

  friend bool operator==(const Host&, const Host&) = default;
};

/// Reads "a,b:4,nid[001-003,007]". A name that is repeated counts a slot each time, as in LSF's and PBS's files.
std::vector<Host> parse_host_list(std::string_view text);
/// Reads a hostfile in the form of Open MPI, Hydra, LSF or PBS. Errors name `file_name` and the line.
std::vector<Host> parse_hostfile(std::string_view text, const std::string& file_name);
/// Reads Slurm's counts per node: "72(x2),36" is 72, 72, 36.
std::vector<int> parse_repeat_counts(std::string_view text);
/// Without its domain. An address stays whole.
std::string short_host_name(std::string_view name);
/// The names with runs of numbers folded, in the form that parse_host_list reads.
std::string fold_host_names(Words names);
/// The same for people: a long list is cut short, and counted.
std::string brief_host_names(const Words& names);

/// Throws Error unless ssh would take `host` for a destination and nothing else.
void check_ssh_host(std::string_view host);

}  // namespace launch
