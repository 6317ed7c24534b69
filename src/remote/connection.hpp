#pragma once

#include "remote/link.hpp"
#include "sys/children.hpp"
#include "sys/signals.hpp"
#include "sys/terminal.hpp"

namespace launch {

/// It runs a small sh script there, which starts our binary, and takes that from us first if need be.
Command ssh_command(const std::string& host, const std::string& mark);

/// As uname -m has it; empty where the file is no program for a machine that we know.
std::string architecture_of_program(std::string_view head);

/// One login to another machine, with a launch serving at its other end.
class Connection {
 public:
  /// `node_binary` may be empty. Signals are held from here on. Throws Error where no launch comes to serve.
  Connection(std::string host, const std::string& node_binary);

  Link& link() { return link_; }
  sys::SignalQueue& signals() { return signals_; }
  /// Whether the launch there is `node_binary`.
  bool runs_node_binary() const { return runs_node_binary_; }

  /// Why the link was lost, before anything was started there. `outcome` follows it, as in "so nothing was submitted".
  Error loss(const std::string& outcome);

 private:
  /// Waits a moment for ssh to end when it goes.
  class Ssh {
   public:
    Ssh() = default;
    Ssh(const Ssh&) = delete;
    Ssh& operator=(const Ssh&) = delete;
    ~Ssh();

    Link start(const Command& command);
    /// It asks nothing more.
    void note_login();

   private:
    /// For its echo, which ssh turns off at a prompt.
    sys::Descriptor terminal_ = sys::open_to_write("/dev/tty");
    std::optional<sys::TerminalMode> mode_{terminal_.get()};
    sys::Children children_{sys::Children::Reach::children};
    int pid_ = 0;
  };

  void start_server(const std::string& architecture, const std::string& node_binary);

  std::string host_;
  std::string mark_;
  sys::SignalQueue signals_;
  Ssh ssh_;
  Link link_;  ///< Closed before `ssh_` is ended, which lets ssh end by itself.
  bool runs_node_binary_ = false;
};

}  // namespace launch
