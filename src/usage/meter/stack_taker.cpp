#include "usage/meter/stack_taker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "sys/host.hpp"

namespace launch {
namespace {

/// The one that has computed most, and so not a shell or a wrapper that only waits for it. Of equals, the youngest.
ProcessUse main_process_of(const std::vector<ProcessUse>& family) {
  ProcessUse main{.name = "the program"};
  for (const auto& process : family) {
    const auto is_child = [&](const ProcessUse& other) { return other.parent == process.pid && other.state != 'Z'; };
    const bool only_waits = contains(Words{"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh"}, process.name) &&
                            std::any_of(family.begin(), family.end(), is_child);
    if (!only_waits && process.state != 'Z' && process.own_cpu_seconds >= main.own_cpu_seconds) main = process;
  }
  return main;
}

}  // namespace

StackTaker::StackTaker(int request, int rank, const std::vector<ProcessUse>& family, std::vector<int>& helpers)
    : process_(main_process_of(family)), helpers_(helpers), deadline_(sys::steady_seconds() + stack_patience_seconds) {
  stack_ = {.request = request,
            .rank = rank,
            .host = sys::host_name(),
            .program = process_.name,
            .state = activity_of(process_)};
}

bool StackTaker::start_next_tool() {
  const Environment environment = sys::current_environment();
  const bool is_python = base_name(sys::link_target(fmt::format("/proc/{}/exe", process_.pid))).starts_with("python");
  // These calls fail with EINTR when a debugger attaches. Python and the MPI libraries try again, and others may not.
  is_fragile_ = matches_any({"epoll_*", "rt_sigtimedwait", "sem*", "io_getevents"}, split(stack_.state, ' ').back()) &&
                !is_python && !has_loaded_mpi(process_);
  while (process_.pid != 0 && !is_fragile_ && ++position_ < size_of(stack_tools())) {
    const StackTool& tool = stack_tools()[position_];
    const std::string path = sys::on_path(std::string(tool.name), environment);
    if (path.empty() || (tool.needs_python && !is_python)) continue;
    // The job's variables may name another Python than gdb's own, and no node is to ask a server for symbols.
    Command command{{path}, {.unset = {"LD_PRELOAD", "PYTHONHOME", "PYTHONPATH", "DEBUGINFOD_URLS"}}};
    command.append(tool.arguments(std::to_string(process_.pid)));
    output_.clear();
    tool_.emplace(command, false, helpers_);
    return has_tried_ = true;
  }
  return false;
}

std::string StackTaker::why_no_stack() const {
  if (process_.pid == 0) return "/proc cannot be read on some nodes.";
  if (is_fragile_) return "No debugger was used where it would have made the system call fail.";
  if (!has_tried_)
    return "Some nodes have neither gdb nor eu-stack on PATH, so only states and system calls are shown.";
  const std::int64_t scope = decimal(sys::read_line("/proc/sys/kernel/yama/ptrace_scope")).value_or(0);
  if (scope == 1 && process_.parent != sys::own_pid())
    return "With kernel.yama.ptrace_scope 1, only a rank's first process gives a stack; have a script exec its "
           "program.";
  return scope > 1 ? fmt::format("kernel.yama.ptrace_scope is {}, which forbids debuggers.", scope)
                   : "On some nodes the debugger could not attach, or found no function names.";
}

std::optional<RankStack> StackTaker::poll() {
  if (tool_) {
    tool_->read(output_);
    const bool is_late = sys::steady_seconds() > deadline_;
    if (tool_->fd() >= 0 && !is_late) return std::nullopt;
    tool_.reset();
    // A debugger that is killed while it attaches leaves its SIGSTOP behind.
    if (is_late && process_.state != 'T') sys::send_signal(process_.pid, SIGCONT);
    stack_.frames = frames_in(stack_tools()[position_], output_);
    if (is_late) position_ = size_of(stack_tools());
  }
  if (stack_.frames.empty() && start_next_tool()) return std::nullopt;
  if (stack_.frames.empty()) stack_.problem = why_no_stack();
  return stack_;
}

void StackTaker::notice(const sys::Ending& ending) {
  if (tool_) tool_->notice(ending);
}

}  // namespace launch
