#include "remote/connection.hpp"
#include <elf.h>
#include <fmt/core.h>
#include <csignal>
#include "base/hosts.hpp"
#include "base/units.hpp"
#include "drive/observer.hpp"
#include "remote/protocol.hpp"
#include "snapshot/content_id.hpp"
#include "sys/descendants.hpp"
#include "sys/file_tree.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/session.hpp"
#include "sys/streams.hpp"

namespace launch {
namespace {

// The login shell may be csh or fish, and passes this on unchanged only if it is one line without ' ! or a backslash.
// We send nothing before its first line has come, so a login script that reads cannot take our bytes.
constexpr const char* start_script =
    R"sh(echo {0} here `uname -m`; read name size || exit; d=${{XDG_CACHE_HOME:-$HOME/.cache}}/launch; b=$d/$name; )sh"
    R"sh(if [ -x "$b" ]; then echo {0} has; else echo {0} lacks; t=$b.part$$; )sh"
    R"sh(mkdir -p "$d" && head -c "$size" >"$t" && [ `wc -c <"$t"` -eq "$size" ] && chmod 700 "$t" && mv -f "$t" "$b" )sh"
    R"sh(|| {{ rm -f "$t"; echo {0} failed; exit 1; }}; echo {0} has; fi; exec "$b" {1})sh";

}  // namespace

Command ssh_command(const std::string& host, const std::string& mark) {
  check_ssh_host(host);
  const std::string script = fmt::format(start_script, mark, serve_word);
  // Without the first option, a connection that a closed lid has cut would seem open for hours. The others undo what a
  // config sets for interactive logins.
  return {{"ssh", "-o", "ServerAliveInterval=15", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-T",
           "--", host, fmt::format("exec /bin/sh -c '{}'", script)}};
}

std::string architecture_of_program(std::string_view head) {
  constexpr std::size_t machine_offset = offsetof(Elf64_Ehdr, e_machine);
  if (!head.starts_with(ELFMAG) || head.size() < machine_offset + 2) return "";
  // All of these are little-endian, and their numbers fit in a byte.
  switch (head[machine_offset + 1] == 0 ? static_cast<unsigned char>(head[machine_offset]) : EM_NONE) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_PPC64:
      return "ppc64le";
    default:
      return "";
  }
}

Link Connection::Ssh::start(const Command& command) {
  sys::Channel to_ssh = sys::open_channel();
  sys::Channel from_ssh = sys::open_channel();
  sys::set_blocking(to_ssh.reader.get(), true);
  pid_ = children_.add(sys::spawn_for_prompts(command, {to_ssh.reader.get(), from_ssh.writer.get()}));
  return {std::move(from_ssh.reader), std::move(to_ssh.writer)};
}

void Connection::Ssh::note_login() { mode_.reset(); }

Connection::Ssh::~Ssh() {
  if (pid_ == 0) return;
  if (mode_ && sys::has_stop_signal()) {
    // The ssh of a jump host may be at a prompt too.
    sys::signal_tree({pid_}, SIGKILL);
  }
  // Otherwise it ends by itself, and must not be killed: the user's other sessions may share its connection.
  constexpr double patience_seconds = 1;
  const double end = sys::steady_seconds() + patience_seconds;
  while (!children_.reap(pid_) && sys::steady_seconds() < end) sys::wait_to_read({}, 0.001);
}

Connection::Connection(std::string host, const std::string& node_binary)
    : host_(std::move(host)),
      mark_("launch-" + sys::random_name()),
      signals_(hold_signals()),
      link_(ssh_.start(ssh_command(host_, mark_))) {
  link_.keep_waiting = [](double /*silent_seconds*/) { return !sys::has_stop_signal(); };
  Words here;
  try {
    here = link_.await_line(mark_);
    ssh_.note_login();
  } catch (const LinkLost&) {
    if (sys::has_stop_signal()) throw loss("so nothing was done there");
    throw Error(fmt::format("ssh could not run a command on {}, so nothing was done there", host_),
                fmt::format("see its message above, and that ssh {} true works", host_), exit_status::failed);
  }
  try {
    start_server(here.size() > 1 ? here[1] : "unknown", node_binary);
  } catch (const LinkLost&) {
    if (sys::has_stop_signal()) throw loss("so nothing was done there");
    throw Error(
        fmt::format("launch could not be put in ~/.cache/launch on {} and started, so nothing was done there", host_),
        "if the connection was lost, try again; otherwise it needs room there, and a static binary, as "
        "scripts/build-static makes",
        exit_status::failed);
  }
}

void Connection::start_server(const std::string& architecture, const std::string& node_binary) {
  runs_node_binary_ = !node_binary.empty() &&
                      architecture_of_program(sys::first_bytes(node_binary, sizeof(Elf64_Ehdr))) == architecture;
  if (!runs_node_binary_ && architecture != sys::architecture()) {
    throw Error(
        fmt::format("{} is {}, and this launch is built for {}", host_, in_quotes(architecture), sys::architecture()),
        fmt::format("build one for it with scripts/build-static {}, and name that file with --node-binary",
                    architecture));
  }
  const sys::MappedFile binary(runs_node_binary_ ? node_binary : "/proc/self/exe");
  const std::string version = runs_node_binary_ ? id_of_bytes(binary.bytes()) : sys::build_id();
  link_.send_bytes(fmt::format("launch-{} {}\n", version.substr(0, 16), binary.bytes().size()));
  if (link_.await_line(mark_) == Words{"lacks"}) {
    log::note(fmt::format("sending launch itself ({}), once for this version", bytes_text(size_of(binary.bytes()))));
    link_.send_bytes(binary.bytes());
    if (link_.await_line(mark_) != Words{"has"}) throw LinkLost();
  }
  // The shell may read ahead, so we say nothing more until launch has taken its place.
  const Message hello = link_.expect("hello");
  if (hello.word(0) != protocol_version) throw protocol_error(hello);
  link_.send("hello", {host_, sys::host_name()});
}

Error Connection::loss(const std::string& outcome) {
  while (const std::optional<sys::Signal> signal = signals_.next()) {
    if (!signal->asks_to_stop()) continue;
    return {fmt::format("{} came, {}", sys::signal_name(signal->number), outcome), "run the command again",
            exit_status::signal_base + signal->number};
  }
  // The other side may have said why, while we were writing.
  if (const std::optional<Error> said = link_.last_words()) return *said;
  return {fmt::format("the connection to {} was lost, {}", host_, outcome), "run the command again",
          exit_status::failed};
}

}  // namespace launch
