#pragma once

#include <string>
#include <utility>
#include <vector>

#include "launch/scheduler/scheduler.hpp"

namespace launch {

enum class MpiFamily { none, open_mpi, mpich };

/// The mpirun that goes with a program.
struct Mpi {
  MpiFamily family = MpiFamily::none;
  std::string mpirun = "mpirun";
  MpiFamily linked = MpiFamily::none;  ///< What the program itself is linked with, where that shows.
};

const Words& names_of(MpiFamily);

/// How ranks are to be started.
struct Start {
  Starter starter = Starter::fork;
  Resources resources;
  bool here = false;        ///< All ranks run on this machine.
  std::vector<Host> hosts;  ///< With each one's ranks as its slots. Empty where the scheduler tells the starter.
  std::string hostfile;     ///< Where a long list of hosts is to be found.
  bool cyclic = false;
  bool label = false;
  bool overlap = false;  ///< We are inside a step ourselves.
  bool partial = false;  ///< A step that leaves some of its allocation to others.
  bool as_root = false;
  Mpi mpi;
  std::vector<std::pair<std::string, std::string>> mca;
  Environment exports;  ///< Named on mpirun's command line.
  Words inherited_exports;
  struct {
    int per_node = 0;  ///< 0 for one resource set that has the whole node.
    int cores = 0;
    int gpus = 0;
  } sets;
  Words extra_args;
  std::string self;  ///< The path of `launch`.
};

/// The starter's words, up to the command that each rank runs. None for one rank on this machine.
Words starter_words(const Start& start);
/// Those of srun's options that a party that writes its own srun line has to add.
Words srun_options(const Start& start);
/// The wrapper's --launcher for that starter.
std::string launcher_of(const Start& start);

/// What `start.hostfile` must hold; empty where the hosts fit on the command line.
std::string hostfile_text(const Start& start);

/// Variables of the job or rank around us that would mislead the starter or the new ranks.
bool misleads_starter(const std::string& variable);

}  // namespace launch
