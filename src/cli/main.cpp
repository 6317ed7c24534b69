// From argv to an exit status: which name we were called by, what the words ask for, and how an Error is shown.
#include "cli/main.hpp"

#include "cli/command_line.hpp"
#include "cli/elsewhere.hpp"
#include "cli/help.hpp"
#include "cli/named_files.hpp"
#include "cli/old_scripts/old_scripts.hpp"
#include "cli/verbs.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Does what a command line asks for, and returns the exit status.
struct CarryOut {
  int operator()(const HelpCall& call) const { return show_help(call.topic); }
  int operator()(VerbCall call) const {
    call.invocation.typed = words;
    const std::optional<int> status = run_verb_elsewhere(call);
    return status ? *status : call.verb->run(call);
  }
  int operator()(Invocation job) const {
    job.typed = words;
    return run_work(job);
  }
  int operator()(const VersionCall& /*call*/) const {
    log::result("launch " LAUNCH_VERSION "\n");
    return 0;
  }

  const Words& words;
};

int run_as_launch(const Words& words) {
  if (!words.empty()) {
    if (const auto status = run_helper(words[0], {words.begin() + 1, words.end()})) return *status;
  }
  return std::visit(CarryOut{words}, read_command_line(words, what_it_names));
}

int dispatch(const Words& argv) {
  const std::string name = base_name(argv.at(0));
  const Words words(argv.begin() + 1, argv.end());
  if (name == "bind.sh") return run_helper("bind", words).value_or(0);
  for (const auto& [script, translate] : {std::pair{"run.sh", &translate_run_sh},
                                          {"upcxx-run-summit", translate_upcxx_run},
                                          {"run_mpi.sh", translate_run_mpi},
                                          {"mpi-launch.sh", translate_mpi_launch}}) {
    if (name != script) continue;
    const auto invocation = translate(argv);
    return invocation ? run_work(*invocation) : 0;
  }
  return run_as_launch(words);
}

}  // namespace

int run_command_line(const Words& argv) {
  sys::open_standard_streams();
  try {
    return dispatch(argv);
  } catch (const Error& error) {
    log::error(error);
    return error.status();
  } catch (const std::exception& error) {
    log::error(Error(error.what(), "this is a fault in launch; please report it with the command line"));
    return exit_status::failed;
  }
}

}  // namespace launch
