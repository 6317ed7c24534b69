#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/input_stream.hpp"
#include "model/cluster.hpp"
#include "model/machine.hpp"
#include "model/mpi.hpp"

namespace launch {

/// What becomes of a request. Less is looked up, and less refused, where nothing will run.
enum class Purpose { plan, dry_run, run };

/// The file that the request names as its program.
struct ProgramFile {
  std::string path;  ///< Where it was found; empty if nowhere.
  bool is_executable = false;
  std::string
      text;  ///< Its beginning, or that of the script that an interpreter or a wrapper is given; empty for a binary.
  std::string text_path;
};

/// Those files and directories of Open MPI and Mellanox for use under valgrind that exist.
struct ValgrindFiles {
  Words suppressions;
  Words library_directories;
};

/// The directory in which run directories are made.
struct OutputDirectory {
  std::string path;  ///< Absolute.
  bool is_a_file = false;
  bool allows_programs = true;
  bool is_node_local = false;
  std::string binary_copy;  ///< Where queued jobs share a copy of this binary; empty where no such place is ours alone.
};

/// The launch that --node-binary names.
struct NodeBinary {
  std::string path;  ///< Absolute; empty where none is named.
  bool is_executable = false;
};

/// The file that --until names.
struct UntilFile {
  std::string path;   ///< Absolute.
  std::string found;  ///< The file, or that of an array's task, if it exists already.
};

/// What the job would read: the file that --input names, or our standard input.
struct Input {
  InputStream stream;
  bool is_node_local = false;
  bool is_shared = false;  ///< Whoever started us reads it too, as a `while read` loop does.
  int piped_bytes = 0;     ///< What a pipe or a socket holds now...
  bool has_ended = false;  ///< ...and whether that is all.
  std::string terminal;    ///< As WatchSetup::terminal has it; empty where our standard input is no terminal.

  /// Whether it has data that is not for a loop around us, which has read from its file already or reads the same pipe.
  bool has_data_for_us() const {
    if (stream.kind == InputStream::file) return stream.offset == 0 && stream.bytes_left > 0;
    return !is_shared && piped_bytes > 0;
  }
};

/// The libraries whose config files name the NICs that they are to use.
struct NicConfigs {
  bool ucx = false;
  bool nccl = false;
};

/// Every fact from outside that a request's job depends on. What the request does not need is left empty.
struct Site {
  Purpose purpose = Purpose::run;
  Machine machine;
  Environment environment;
  std::optional<Allocation> allocation;  ///< The job that we are inside, unless a new one is asked for.
  std::vector<Host> named_hosts;         ///< By --hosts or --hostfile.
  std::optional<Cluster> cluster;        ///< Where the machine has no profile, and its scheduler can be asked.
  std::string cluster_name;              ///< Of the one that we are on, where that is known without asking.
  std::optional<Node> node;              ///< From --topology; or what we may use of this machine, if it has no profile.

  int numa_domains = 0;  ///< Of a node of our allocation, where SPEC counts them.

  Words installed;  ///< Of the tools that the request may need, those on PATH.
  NicConfigs nic_configs;
  std::string runtime_build;
  ProgramFile program;
  std::vector<ProgramFile> part_programs;
  Mpi mpi;
  std::string open_mpi_components;
  ValgrindFiles valgrind;

  std::string host_name;
  std::string working_directory;
  std::string own_binary;
  std::string architecture;
  std::string bash;  ///< Empty where there is none.
  bool as_root = false;
  OutputDirectory output;
  NodeBinary node_binary;
  UntilFile until;
  Input input;
  Words warnings;  ///< About what could not be found out.
};

}  // namespace launch
