#include "bind/node_check.hpp"
#include <fmt/core.h>
#include <cerrno>
#include <cstring>
#include "adapters/starter/starter.hpp"
#include "base/units.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "sys/affinity.hpp"
#include "sys/descendants.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {

namespace {

Hardware own_hardware(const RankSetup& setup, int local_ranks) {
  const Grant grant = current_grant();
  Hardware hardware{.online_cpus = sys::online_cpus(),
                    .memory_mib = installed_memory_mib(),
                    .local_ranks = local_ranks,
                    .part = setup.part};
  const Starter* starter = find_starter(setup.launcher);
  if (starter != nullptr && starter->traits.gives_all_cpus) hardware.granted_cpus = grant.cpus.size();

  const auto named = inherited_gpu_names(setup.gpu_vendor.value_or(GpuVendor::nvidia), grant.environment);
  hardware.named_gpus = size_of(named.value_or(Words{}));
  if (setup.planned_gpus + setup.asked_gpus + hardware.named_gpus > 0)
    hardware.gpus = size_of(granted_part(glance_at_node(grant.cpus, true), grant, setup).gpus);
  return hardware;
}

/// Empty where it passes.
std::string fault_by(const std::string& command, int seconds) {
  // It is no rank, so an MPI program in it starts alone.
  const Command check{{"bash", "-c", command}, leaving_step(sys::current_environment())};
  const Reply reply = sys::capture(check, seconds, [] { return !sys::has_stop_signal(); });
  sys::kill_descendants();
  if (reply.status == 0) return "";
  if (reply.status == exit_status::time_limit)
    return fmt::format("did not finish the check {} in {}", in_quotes(command), format_duration(seconds));
  const std::string last_line = split(trim(trim(reply.errors).empty() ? reply.output : reply.errors), '\n').back();
  return fmt::format("failed the check {} with status {}{}", in_quotes(command), reply.status,
                     last_line.empty() ? "" : ": " + in_quotes(last_line));
}

}  // namespace

NodeCheck::NodeCheck(const RankSetup& setup, const RankIdentity& identity, const DriverLink& link)
    : setup_(setup),
      check_(setup.watch.check),
      link_(link),
      speaks_(check_.tells_driver && identity.local_rank == 0),
      local_ranks_(identity.local_size),
      report_{.rank = identity.rank} {}

void NodeCheck::watch_for_hangs() {
  if (!speaks_ || check_.is_off) return;
  hang_watch_.emplace(check_.patience_seconds, [this](const std::string& what) {
    const std::string fault = fmt::format("hung for {} on {}", format_duration(check_.patience_seconds), what);
    link_.send_by_stream(node_report_line({report_.rank, report_.host, NodeReport::waiting, {}, fault}));
  });
}

void NodeCheck::await(const std::string& what) const {
  if (hang_watch_) hang_watch_->expect(what);
}

void NodeCheck::fail(const std::string& fault, int status) {
  report_.state = NodeReport::unfit;
  report_.fault = fault;
  throw Error("the node " + fault, "mend that, or give --node-check off if it does not matter", status);
}

void NodeCheck::check_directory(const std::string& role, const std::string& path, bool is_written) {
  const std::string name = fmt::format("the {} directory {}", role, path);
  await(name);
  std::string fault;
  if (!sys::is_directory(path)) {
    fault = "lacks " + name;
  } else if (is_written && !sys::is_writable(path)) {
    fault = fmt::format("cannot write to {}: {}", name, std::strerror(errno));
  }
  if (fault.empty()) return;
  // A rank that writes nothing there may do without it. The driver knows whether the other nodes have it.
  if (is_written ? check_.is_independent : check_.needs_directory) fail(fault);
  if (report_.fault.empty()) report_.fault = fault;
}

std::string NodeCheck::fault_by_users_checks() const {
  sys::adopt_orphans();
  for (const std::string& command : check_.commands) {
    if (std::string fault = fault_by(command, check_.seconds); !fault.empty()) return fault;
  }
  return "";
}

/// Whichever rank of the node comes first runs them, and the others wait for the result.
void NodeCheck::run_users_checks() {
  const std::string path = fmt::format("{}/{}", setup_.watch.reports, node_check_file(report_.host));
  const bool has_claim = sys::create_exclusively(path, "");
  const bool is_claimed = has_claim || sys::exists(path);
  std::string result;
  // A host that shares no files with the driver cannot hold its other ranks back.
  if (has_claim || (!is_claimed && speaks_)) {
    result = fault_by_users_checks() + "\n";
    sys::append_to_file(path, result);
  }
  const double end = sys::steady_seconds() + size_of(check_.commands) * check_.seconds + check_.patience_seconds;
  while (is_claimed && !result.ends_with('\n') && !sys::has_stop_signal() && sys::steady_seconds() < end) {
    result = sys::try_read(path).value_or("");
    if (!result.ends_with('\n')) sys::wait_to_read({}, 0.05);
  }
  if (sys::has_stop_signal()) throw Error("--node-check was interrupted", "run the job again", exit_status::cancelled);
  if (is_claimed && !result.ends_with('\n')) fail("could not keep the result of --node-check in " + path);
  if (!trim(result).empty()) fail(std::string(trim(result)));
}

void NodeCheck::run() {
  if (!check_.tells_driver) return;
  report_.host = sys::host_name();
  if (check_.is_off) return check_.commands.empty() ? void() : run_users_checks();
  watch_for_hangs();
  if (!check_.directory.empty()) check_directory("working", check_.directory, false);
  // A driver on this machine may make its directory for reports later.
  check_directory("output", sys::parent_of(setup_.watch.reports), true);
  if (!check_.program.empty()) {
    await("the program " + check_.program);
    if (!sys::exists(check_.program)) fail("lacks the program " + check_.program, exit_status::not_found);
  }
  if (!check_.commands.empty()) {
    hang_watch_.reset();
    run_users_checks();
    watch_for_hangs();
  }
  await("its CPUs, GPUs or NICs");
  if (speaks_) report_.hardware = own_hardware(setup_, local_ranks_);
}

void NodeCheck::expect(const Words& program) {
  const bool is_same_for_all = !check_.is_off && setup_.part == 0 && !contains(setup_.program.front(), "%%");
  if (is_same_for_all) program_ = program.front();
  await("the program " + program.front());
}

void NodeCheck::confirm_start() {
  has_started_ = true;
  await("the output directory");
  if (speaks_) link_.send(node_report_line(report_));
  hang_watch_.reset();
}

int NodeCheck::report_failure(const Error& error) {
  constexpr int stay_seconds = 10;
  hang_watch_.reset();
  if (!check_.tells_driver || has_started_ || sys::has_stop_signal()) return 0;
  const bool could_not_run = error.status() == exit_status::not_found || error.status() == exit_status::not_executable;
  if (report_.state != NodeReport::unfit && could_not_run && !program_.empty()) {
    report_.state = NodeReport::unfit;
    report_.fault =
        (error.status() == exit_status::not_found ? "lacks the program " : "cannot run the program ") + program_;
  }
  if (report_.state != NodeReport::unfit) report_.state = NodeReport::refused;
  if (speaks_) link_.send(node_report_line(report_));
  // The node's first rank may have started, and then the driver does not end the step.
  if (!speaks_ && report_.state == NodeReport::refused) return 1;
  return stay_seconds + size_of(check_.commands) * check_.seconds;
}

}  // namespace launch
